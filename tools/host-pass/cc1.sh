#!/bin/bash -p
# With -B and this folder, GCC runs this script as cc1 and cc1plus, its compilers
# for C and C++. It has them compile the text that host-pass makes of the source.
# If any step of that fails, the source is compiled as it is.
# The -p keeps bash from running BASH_ENV, whose output would join the code.

compiler=$(env -u COMPILER_PATH "${COLLECT_GCC:-gcc}" -print-prog-name="${0##*/}")
if [[ ${0##*/} == cc1 ]]; then
  dialect=(-xc -std=gnu17)
else
  dialect=(-xc++ -std=gnu++17)
fi

# The options, less those for the output and for the depfile.
options=() output=- source='' job=marks from_nvcc='' has_depfile=false
words=("$@")
for ((at = 0; at < $#; ++at)); do
  case ${words[at]} in
  # These make no code, cannot be preprocessed apart, or can be read only once.
  -E | -fsyntax-only | --output-pch* | --help* | --version | -fmodules* | \
    -fdirectives-only | - | /dev/stdin | /dev/fd/*) exec "$compiler" "$@" ;;
  -fpreprocessed) source=${words[at + 1]} options+=("${words[at]}") ;;
  -o) output=${words[++at]} ;;
  -MD | -MMD | -MF | -MT | -MQ) has_depfile=true at=$((at + 1)) ;;
  -MP) ;;
  *.cudafe1.cpp) from_nvcc=${words[at]} options+=("${words[at]}") ;;
  -ftrivial-auto-var-init=zero) job=scratch options+=("${words[at]}") ;;
  -std=*) dialect+=("${words[at]}") options+=("${words[at]}") ;;
  *) options+=("${words[at]}") ;;
  esac
done
# The tool has parsed a CUDA source already, and knows whether it has scratch.
if [[ $from_nvcc && ${INTERRUPTIFY_SCRATCH:-} == none ]]; then
  grep -qF cuint_mark_with -- "$from_nvcc" || exec "$compiler" "$@"
  job=marks
fi

folder=$(mktemp -d) || exec "$compiler" "$@"
trap 'rm -rf "$folder"' EXIT

# Writes the edited text, and puts it in the source's place among the options.
edit() {
  "$compiler" -E "${options[@]}" -o "$folder/plain" || return
  "${0%/*}/host-pass" "$folder/plain" "$job" "${dialect[@]}" \
    >"$folder/edited" 2>"$folder/warnings" || return
  [[ $source ]] || IFS='"' read -r _ source _ <"$folder/plain"
  for at in "${!options[@]}"; do
    if [[ ${options[at]} == "$source" ]]; then
      options[at]=$folder/edited
      return 0
    fi
  done
  return 1
}

edit 2>/dev/null
status=$?
((status > 1)) || [[ ! -s $folder/warnings || " $* " == *" -w "* ]] || cat "$folder/warnings" >&2
if ((status != 0)); then
  "$compiler" "$@"
  exit
fi

compile_edited() {
  "$compiler" "${options[@]}" -fpreprocessed -finput-charset=UTF-8 "$@" \
    -o "$folder/second" 2>"$folder/messages"
}

# The messages and the depfile come from the source itself, since preprocessed
# text has lost its macros and comments. For what nvcc has generated, there
# is mostly neither.
if [[ ! $from_nvcc ]] || $has_depfile || ! compile_edited || [[ -s $folder/messages ]]; then
  "$compiler" "$@" >"$folder/output" || exit
  if ! compile_edited -w; then
    cat "$folder/output"
    exit
  fi
fi
[[ $output == - ]] || exec >"$output"
cat "$folder/second"
