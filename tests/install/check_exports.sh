#!/usr/bin/env bash
# check_exports.sh SHARED STATIC INCLUDE: fails unless the library SHARED exports all the public
# names that the library STATIC defines or INCLUDE/farfold/farfold.h declares, and no others.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C
shared=$1 static=$2 include=$3

# names TYPES NM-ARGUMENTS: the symbols of those types, without parameters.
names() {
  nm --defined-only "${@:2}" | awk "NF == 3 && \$2 ~ /[$1]/ { print \$3 }" | c++filt -p | sort -u
}
exported=$(names A-Za-z --dynamic "$shared")

arguments='(<(float|double)>)?'
member='(~?\w+|operator\W+)(\[abi:cxx11\])?'$arguments
cxx="farfold::([A-Z]\w*$arguments::)?$member"
public="$cxx|farfold_\w+|farfold::detail::(with_code|InterruptHook::$member)"
# What the libraries for MPI and for FMM3D's entry points call.
public+="|farfold::detail::(agree|evaluate|(make_distributed_(plan|fmm)|traffic_of)$arguments)"
public+='|farfold::c::(checked_struct_size|record_exception)'
public+='|(typeinfo|typeinfo name|vtable) for farfold::(Error|Allocator|detail::InterruptHook)'

# Weak functions are inline, and the caller has its own copies, unless their template is extern.
templates=$(grep -rhoP 'extern template class \K\w+<\w+>' "$include" | paste -sd '|')
wanted=$(
  names T "$static" | grep -Ex "$public"
  names W "$static" | grep -Ex "farfold::($templates)::$member|farfold::[A-Z]\w*::\w+<\w+>"
  grep -oP '^(\w[\w* ]* )?\Kfarfold_\w+(?=\()' "$include/farfold/farfold.h"
  echo 'typeinfo for farfold::Error'
)

faults=$(
  sed -E "/^($public)\$/d; s/^/Leaked: /" <<<"$exported"
  comm -13 <(echo "$exported") <(sort -u <<<"$wanted") | sed 's/^/Missing: /'
  # Either would keep the library from loading where CUDA's driver is absent, or clash with it.
  readelf --dynamic "$shared" | sed -nE 's/.*(libcuda(rt)?\.so).*/Needs: \1/p'
)
echo "${faults:-$(wc -l <<<"$exported") names, all public}"
[[ -z $faults ]]
