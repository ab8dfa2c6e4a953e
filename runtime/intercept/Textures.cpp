// The calls that make CUDA arrays and textures.
#include "intercept/Wrap.h"
#include "support/Algorithms.h"

#include <cstddef>

namespace cuint {
namespace {

Digest digestOfFormat(const cudaChannelFormatDesc &Format) {
  return digestOfAll(Format.x, Format.y, Format.z, Format.w, Format.f);
}

/// Real makes an array or a texture, and Created returns its form.
cudaError_t
createResource(Job &TheJob, const RealCall &Real,
               const std::function<Digest()> &Created) CUINT_LOCKED {
  Session &Run = TheJob.session();
  Strategies &Ways = TheJob.ways();
  DeviceState *const Here = TheJob.admit({});
  if (!Here)
    return Run.Barrier.forward(Real);
  // A jump would change the numbers that later ones get.
  const char *const Reason =
      "it has made a CUDA array or texture since its first mark";
  if (Run.State.isReplayable())
    Ways.marks().noteUnrepeatable(Reason);
  else if (Ways.marks().isServing())
    Ways.noteUnsavedState(Reason);
  Call Next{CallKind::Resource, Here->Gpu.slot()};
  return TheJob.run(Next, [&]() CUINT_LOCKED {
    const cudaError_t Result = Run.Barrier.forward(Real);
    Next.Form = Result == cudaSuccess ? Created() : Digest{Result, 0};
    return Result;
  });
}

cudaError_t createArray(Job &TheJob, const cudaArray_t *Array,
                        const cudaChannelFormatDesc &Format,
                        const cudaExtent &Extent, unsigned Flags,
                        const RealCall &Real) CUINT_LOCKED {
  // No save can take a new lease while the call is being made.
  const auto Create = [&] {
    TheJob.enterAtOnce([&]() CUINT_LOCKED { TheJob.ways().endLeases(); });
    return Real();
  };
  return createResource(TheJob, Create, [&]() CUINT_LOCKED {
    const bool IsPlain =
        Format.f <= cudaChannelFormatKindFloat &&
        (Flags & (cudaArraySparse | cudaArrayDeferredMapping)) == 0;
    const uint64_t ElementSize =
        IsPlain ? (Format.x + Format.y + Format.z + Format.w) / 8 : 0;
    if (ElementSize == 0)
      TheJob.ways().endReplay(
          "it has a CUDA array in a compressed, planar or sparse form");
    ArrayTable &Arrays = TheJob.session().Devices.arrays();
    Arrays.ByHandle[*Array] = {++Arrays.Made, ElementSize};
    return chain(digestOfFormat(Format),
                 digestOfAll(Extent.width, Extent.height, Extent.depth, Flags));
  });
}

/// Returns what stands for a texture's memory in all runs, or 0.
uint64_t stableSource(DeviceSet &Devices, const Place &Source) {
  return Source.Kind == PlaceKind::Array
             ? valueOr(Devices.arrays().ByHandle, Source.Base).Serial
             : Devices.addresses().stableValue(startOf(Source));
}

cudaError_t createTexture(Job &TheJob, const cudaTextureObject_t *Texture,
                          const cudaResourceDesc &Resource,
                          const cudaTextureDesc &Sampling,
                          const cudaResourceViewDesc *View,
                          const RealCall &Real) CUINT_LOCKED {
  // It has no padding, and its later fields are for mipmaps, but for one.
  Digest Form = digestOf(&Sampling, offsetof(cudaTextureDesc, maxAnisotropy) +
                                        sizeof Sampling.maxAnisotropy);
  Form = chain(Form, digestOfAll(Sampling.seamlessCubemap));
  if (View)
    Form = chain(Form,
                 digestOfAll(View->format, View->width, View->height,
                             View->depth, View->firstLayer, View->lastLayer));
  Place Source;
  if (Resource.resType == cudaResourceTypeArray) {
    Source = {Resource.res.array.array, 0, PlaceKind::Array};
  } else if (Resource.resType == cudaResourceTypeLinear) {
    Source.Base = Resource.res.linear.devPtr;
    Form = chain(chain(Form, digestOfFormat(Resource.res.linear.desc)),
                 {Resource.res.linear.sizeInBytes, 0});
  } else if (Resource.resType == cudaResourceTypePitch2D) {
    const auto &Plane = Resource.res.pitch2D;
    Source.Base = Plane.devPtr;
    Form = chain(chain(Form, digestOfFormat(Plane.desc)),
                 digestOfAll(Plane.width, Plane.height, Plane.pitchInBytes));
  }
  return createResource(TheJob, Real, [&]() CUINT_LOCKED {
    const uint64_t Over = stableSource(TheJob.session().Devices, Source);
    if (Over == 0)
      TheJob.ways().endReplay(
          "it has a texture over memory that checkpoints do not hold");
    // Device memory may hold the handle, so a rerun must get the same one.
    return chain(Form, {Over, *Texture});
  });
}

} // namespace

CUINT_WRAP_CALL(cudaMallocArray,
                (cudaArray_t * Array, const cudaChannelFormatDesc *Format,
                 size_t Width, size_t Height, unsigned Flags),
                (Array, Format, Width, Height, Flags),
                Format ? createArray(TheJob, Array, *Format, {Width, Height, 0},
                                     Flags, Real)
                       : Unlocked())

CUINT_WRAP_CALL(cudaMalloc3DArray,
                (cudaArray_t * Array, const cudaChannelFormatDesc *Format,
                 cudaExtent Extent, unsigned Flags),
                (Array, Format, Extent, Flags),
                Format
                    ? createArray(TheJob, Array, *Format, Extent, Flags, Real)
                    : Unlocked())

CUINT_WRAP_CALL(cudaCreateTextureObject,
                (cudaTextureObject_t * Texture,
                 const cudaResourceDesc *Resource,
                 const cudaTextureDesc *Sampling,
                 const cudaResourceViewDesc *View),
                (Texture, Resource, Sampling, View),
                Resource &&Sampling ? createTexture(TheJob, Texture, *Resource,
                                                    *Sampling, View, Real)
                                    : Unlocked())

} // namespace cuint
