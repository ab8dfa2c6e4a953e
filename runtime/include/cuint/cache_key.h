// cuda-interruptify adds this file when ccache has it preprocess a source, so
// that the text depends on CUDA_INTERRUPTIFY_OPTIONS. The mention of __TIME__
// keeps ccache from answering by the source's files alone.
enum { CUINT_OPTIONS };
