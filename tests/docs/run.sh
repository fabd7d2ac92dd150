#!/usr/bin/env bash
# run.sh TOOLS_DIR PAGE [PROGRAM]: runs the program made from the page's C++, then its shell blocks,
# in a new folder. A JSON block is saved there as manifest.json.
set -euo pipefail

extract=$(dirname "$(readlink -f "$0")")/extract.sh
PATH=$1:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export XDG_CACHE_HOME=$work/.cache POPPACK_CACHE_DIR=$work/.cache/poppack

"$extract" json "$2" >manifest.json
[[ $# -lt 3 ]] || "$3"
bash -exo pipefail -c "$("$extract" sh "$2")"
