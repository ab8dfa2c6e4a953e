// Burgers' equation in a periodic box, stepped in Fourier space with cuFFT.
//
//   cuda-interruptify nvcc -O2 -arch=native spectral.cu -lcufft -o spectral
//   CUINT_DIR=ckpt ./spectral [STEPS]
#include "../common.cuh"

#include <cufft.h>
#include <cuint/cuint.h>

constexpr int Points = 1 << 20;
constexpr int Modes = Points / 2 + 1;
constexpr double TimeStep = 1e-6;
constexpr double Viscosity = 1e-3;

__global__ void startWave(double *Field) {
  Field[threadNumber()] = sinpi(2.0 * threadNumber() / Points) / Points;
}

__global__ void squareField(double *Field) {
  Field[threadNumber()] *= Field[threadNumber()] / (2.0 * Points);
}

// The flux is explicit, and the diffusion implicit.
__global__ void advance(double2 *Spectrum, const double2 *Flux) {
  const int Mode = threadNumber();
  if (Mode >= Modes)
    return;
  const double Rate = Mode < Points / 3 ? TimeStep * Mode : 0;
  const double Damping = 1 + TimeStep * Viscosity * Mode * Mode;
  Spectrum[Mode] = {(Spectrum[Mode].x + Rate * Flux[Mode].y) / Damping,
                    (Spectrum[Mode].y - Rate * Flux[Mode].x) / Damping};
}

int main(int Count, char **Words) {
  const long Steps = countFrom(Count, Words, 50000);
  double *Field;
  double2 *Spectrum, *Flux;
  cufftHandle Forward, Backward;
  CHECK(cudaMalloc(&Field, Points * sizeof *Field));
  CHECK(cudaMalloc(&Spectrum, Modes * sizeof *Spectrum));
  CHECK(cudaMalloc(&Flux, Modes * sizeof *Flux));
  CHECK(cufftPlan1d(&Forward, Points, CUFFT_D2Z, 1));
  CHECK(cufftPlan1d(&Backward, Points, CUFFT_Z2D, 1));
  startWave<<<Points / 256, 256>>>(Field);
  CHECK(cufftExecD2Z(Forward, Field, Spectrum));

  long Step = 0;
  cuint_state("step", &Step, sizeof Step);
  for (; Step < Steps; ++Step) {
    cuint_mark();
    // The inverse transform overwrites its input.
    CHECK(cudaMemcpyAsync(Flux, Spectrum, Modes * sizeof *Flux,
                          cudaMemcpyDefault));
    CHECK(cufftExecZ2D(Backward, Flux, Field));
    squareField<<<Points / 256, 256>>>(Field);
    CHECK(cufftExecD2Z(Forward, Field, Flux));
    advance<<<Modes / 256 + 1, 256>>>(Spectrum, Flux);
  }

  double2 Lowest[4];
  CHECK(cudaMemcpy(Lowest, Spectrum, sizeof Lowest, cudaMemcpyDefault));
  for (int Mode = 1; Mode < 4; ++Mode)
    std::printf("mode %d: %.17g\n", Mode, Lowest[Mode].y);
}
