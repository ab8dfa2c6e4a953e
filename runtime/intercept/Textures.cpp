// The calls that make CUDA arrays and textures.
#include "cuda/Real.h"
#include "job/Job.h"

#include <cstddef>

namespace cuint {
namespace {

Digest digestOfFormat(const cudaChannelFormatDesc &Format) {
  return digestOfAll(Format.x, Format.y, Format.z, Format.w, Format.f);
}

cudaError_t createArray(Job &TheJob, const cudaArray_t *Array,
                        const cudaChannelFormatDesc &Format,
                        const cudaExtent &Extent, unsigned Flags,
                        const RealCall &Real) {
  const bool IsPlain =
      Format.f <= cudaChannelFormatKindFloat &&
      (Flags & (cudaArraySparse | cudaArrayDeferredMapping)) == 0;
  return TheJob.createArray(
      Array, IsPlain ? (Format.x + Format.y + Format.z + Format.w) / 8 : 0,
      chain(digestOfFormat(Format),
            digestOfAll(Extent.width, Extent.height, Extent.depth, Flags)),
      Real);
}

cudaError_t createTexture(Job &TheJob, const cudaTextureObject_t *Texture,
                          const cudaResourceDesc &Resource,
                          const cudaTextureDesc &Sampling,
                          const cudaResourceViewDesc *View,
                          const RealCall &Real) {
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
  return TheJob.createTexture(Texture, Source, Form, Real);
}

} // namespace

CUINT_WRAP_CALL(cudaMallocArray,
                (cudaArray_t * Array, const cudaChannelFormatDesc *Format,
                 size_t Width, size_t Height, unsigned Flags),
                (Array, Format, Width, Height, Flags),
                Format ? createArray(*TheJob, Array, *Format,
                                     {Width, Height, 0}, Flags, Real)
                       : Real())

CUINT_WRAP_CALL(cudaMalloc3DArray,
                (cudaArray_t * Array, const cudaChannelFormatDesc *Format,
                 cudaExtent Extent, unsigned Flags),
                (Array, Format, Extent, Flags),
                Format
                    ? createArray(*TheJob, Array, *Format, Extent, Flags, Real)
                    : Real())

CUINT_WRAP_CALL(cudaCreateTextureObject,
                (cudaTextureObject_t * Texture,
                 const cudaResourceDesc *Resource,
                 const cudaTextureDesc *Sampling,
                 const cudaResourceViewDesc *View),
                (Texture, Resource, Sampling, View),
                Resource &&Sampling ? createTexture(*TheJob, Texture, *Resource,
                                                    *Sampling, View, Real)
                                    : Real())

} // namespace cuint
