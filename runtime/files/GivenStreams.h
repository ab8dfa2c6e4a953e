// Standard output and standard error as this run was given them. The program
// may put files of its own in their places. Neither the runtime's messages nor
// the output of earlier attempts belong there, so the runtime keeps duplicates.
#ifndef CUINT_FILES_GIVENSTREAMS_H
#define CUINT_FILES_GIVENSTREAMS_H

namespace cuint {

/// Takes over those duplicates, of which -1 is a closed stream, and closes the
/// earlier ones.
void keepGivenStreams(int Output, int Errors);
/// Goes back to descriptors 1 and 2. A forked child must not hold a pipe open.
void dropGivenStreams();
/// Returns the descriptor that stands for 1 or 2.
int givenStream(int Which);

} // namespace cuint

#endif // CUINT_FILES_GIVENSTREAMS_H
