// A shared library that is also a Python extension module.
#define Py_LIMITED_API 0x03090000
#include <Python.h>

#include "Harness.cuh"
#include "Module.cuh"

/// Frees Bins, which the caller may have allocated.
extern "C" void tallyAndFree(Word *Bins, Word Seed) {
  tallyInModule<<<longGrid(), 4>>>(Bins, Seed);
  printChecksum(Bins, BinCount);
  CHECK(cudaFree(Bins));
}

extern "C" void tally(Word Seed) { tallyAndFree(deviceZeros(BinCount), Seed); }

// Weak, so that programs other than Python can load the library.
#pragma weak PyLong_AsLong
#pragma weak PyLong_FromLong
#pragma weak PyModule_Create2

static PyObject *run(PyObject *, PyObject *Seed) {
  tally(PyLong_AsLong(Seed));
  return PyLong_FromLong(0);
}

PyMODINIT_FUNC PyInit_module() {
  static PyMethodDef Methods[] = {{"run", run, METH_O, nullptr}, {}};
  static PyModuleDef Definition{PyModuleDef_HEAD_INIT,
                                "module",
                                nullptr,
                                -1,
                                Methods,
                                nullptr,
                                nullptr,
                                nullptr,
                                nullptr};
  return PyModule_Create(&Definition);
}
