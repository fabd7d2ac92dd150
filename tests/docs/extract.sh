#!/usr/bin/env bash
# extract.sh LANGUAGE PAGE: the page's code blocks in that language, joined as one program.
set -euo pipefail

blocks() { awk -v fence="\`\`\`$1" '/^```$/ { on = 0 } on { print } $0 == fence { on = 1 }' "$2"; }

if [[ $1 == cpp ]]; then
  blocks "$@" | grep '^#include'
  echo 'int main() {'
  blocks "$@" | grep -v '^#include'
  echo '}'
else
  blocks "$@"
fi
