// The calls that order work, wait for it and ask about it.
#include "cuda/Real.h"
#include "job/Job.h"

namespace cuint {

CUINT_WRAP_CALL(cudaDeviceSynchronize, (), (),
                TheJob->synchronise(nullptr, nullptr, Real))

CUINT_WRAP_CALL(cudaThreadSynchronize, (), (),
                TheJob->synchronise(nullptr, nullptr, Real))

CUINT_WRAP(cudaStreamSynchronize, _ptsz, (cudaStream_t Stream), (Stream),
           TheJob->synchronise(nullptr, orDefault(Stream, DefaultStream), Real))

CUINT_WRAP(cudaStreamQuery, _ptsz, (cudaStream_t Stream), (Stream),
           TheJob->query(nullptr, orDefault(Stream, DefaultStream), Real))

// An event behind a launch in flight may be reached early, when a checkpoint
// interrupts the launch.
CUINT_WRAP(cudaStreamWaitEvent, _ptsz,
           (cudaStream_t Stream, cudaEvent_t Event, unsigned Flags),
           (Stream, Event, Flags),
           Event ? TheJob->synchronise(Event, nullptr, Real) : Real())

CUINT_WRAP_CALL(cudaStreamDestroy, (cudaStream_t Stream), (Stream),
                Stream ? TheJob->destroyStream(Stream) : void(), Real())

CUINT_WRAP_CALL(cudaEventCreate, (cudaEvent_t * Event), (Event),
                TheJob->createEvent(Event, Real))

CUINT_WRAP_CALL(cudaEventCreateWithFlags, (cudaEvent_t * Event, unsigned Flags),
                (Event, Flags), TheJob->createEvent(Event, Real))

CUINT_WRAP(cudaEventRecord, _ptsz, (cudaEvent_t Event, cudaStream_t Stream),
           (Event, Stream),
           TheJob->recordEvent(Event, orDefault(Stream, DefaultStream), Real))

CUINT_WRAP(cudaEventRecordWithFlags, _ptsz,
           (cudaEvent_t Event, cudaStream_t Stream, unsigned Flags),
           (Event, Stream, Flags),
           TheJob->recordEvent(Event, orDefault(Stream, DefaultStream), Real))

CUINT_WRAP_CALL(cudaEventSynchronize, (cudaEvent_t Event), (Event),
                Event ? TheJob->synchronise(Event, nullptr, Real) : Real())

CUINT_WRAP_CALL(cudaEventQuery, (cudaEvent_t Event), (Event),
                Event ? TheJob->query(Event, nullptr, Real) : Real())

CUINT_WRAP_CALL(cudaEventElapsedTime,
                (float *Time, cudaEvent_t Start, cudaEvent_t End),
                (Time, Start, End), TheJob->elapsedTime(Time, Start, End, Real))

CUINT_WRAP_CALL(cudaEventElapsedTime_v2,
                (float *Time, cudaEvent_t Start, cudaEvent_t End),
                (Time, Start, End), TheJob->elapsedTime(Time, Start, End, Real))

CUINT_WRAP_CALL(cudaEventDestroy, (cudaEvent_t Event), (Event),
                TheJob->destroyEvent(Event), Real())

} // namespace cuint
