// Holds a new run against the inputs of an image or a mark. Each check throws
// Refusal. Some also return a doubt, or "": a difference that may well not
// matter.
//
// - A file is compared by its size and time, and if the time differs, by a
//   digest. A periodic save digests up to 4 GiB of files, and a stop 1 GiB and
//   no large library but the driver. A file with a new time and no digest
//   counts as changed.
// - Variables that tell only where a job runs are not compared, such as
//   SLURM_JOB_ID, HOSTNAME, TMPDIR and CUDA_VISIBLE_DEVICES. The resumed job
//   sees the new run's variables, and takes its CUINT_ settings from there, but
//   for CUINT_LATENCY.
// - An interpreter has read things before it loads a protected module. So the
//   files and variables that its command line names are inputs too, and so are
//   those that its Python scripts name or import in turn.
// - What was typed at a terminal is not compared.
//
// Some differences may well not matter. For these the run fast-forwards if it
// can, since that compares all that reaches the GPU. Otherwise it warns, and
// goes on from the image.
//
// - A file that the job has read is gone, or one that it could not open is
//   there now.
// - A directory that it has listed has other names in it.
// - A file has changed that the job opens again and again as it works.
// - Under an interpreter, another variable has changed, or a file below the
//   working directory has changed and has been read before the import. The
//   latter needs a file system that keeps times of access.
//
// An image does not notice a change in what a child process has read for the
// job, in a file that the job has only looked at with stat or access, in a file
// that describes the machine (those below /proc, /sys and /run, and a few such
// as /etc/hosts), or in a variable that it has taken from environ or by
// secure_getenv. It follows the first 4,096 missing files and the first 64
// listed directories, and passes over hidden names in those. Under an
// interpreter it also misses listings, and the files of installed packages that
// were imported first.
#ifndef CUINT_PROCESS_INPUTCHECK_H
#define CUINT_PROCESS_INPUTCHECK_H

#include "store/ProcessState.h"
#include "support/Log.h"

#include <map>

namespace cuint {

/// Whether a variable tells where and when a job runs, and not what it
/// computes.
bool isOfScheduler(std::string_view Name);

/// Checks the command line, the directory, the executable and its libraries,
/// which nothing can overrule.
void requireSameProgram(const ProcessInputs &Saved,
                        const ProcessState &Process);

/// Checks those that the job has read. For a rank, the variables of MPI's
/// launchers only tell where it runs.
void requireSameVariables(const std::vector<InputVariable> &Saved,
                          const std::map<std::string, std::string> &Now,
                          bool IsRank);
std::string checkVariables(const ProcessInputs &Saved);

/// Looks for an input that an interpreter has read unseen. It must come before
/// this run reads any file.
std::string checkEarlyReads(const ProcessInputs &Saved);

/// Checks the files that the job has read or looked for. Those that it has
/// changed since must have been put back.
std::string checkFiles(const ProcessInputs &Saved, const ProcessState &Process);

/// Checks those of the files that are still there. It only warns of one that
/// the job polls.
void requireSameFiles(const std::vector<InputFile> &Saved);

/// Takes as much from standard input as the saved run had taken, and checks it.
void requireSameStandardInput(const ProcessInputs &Saved);
inline Refusal otherStandardInput() {
  return {"standard input is not what the job has read", true};
}

} // namespace cuint

#endif // CUINT_PROCESS_INPUTCHECK_H
