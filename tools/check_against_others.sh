#!/bin/sh
# Holds Quern against other implementations. docs/development.md says what each variable names.
#
#   check_against_others.sh BUILD_FOLDER PYTHON
set -eu
quern=$1/quern python=$2
real_model=${REAL_MODEL:-HuggingFaceTB/SmolLM2-135M-Instruct}
export QUERN_PLUGINS=/nonexistent  # These checks are for the CPU.

# Whether a variable is set. If not, says which check is left out.
given() {
  [ -n "$(printenv "$1")" ] || { echo "SKIPPED: $2, because $1 is not set"; return 1; }
}

"$python" tools/check_transformers.py "$quern" "$real_model"
"$python" tools/check_tokenizer.py "$quern" --model "$("$quern" download -hf "$real_model")" --hf "$real_model"
if given VOCAB_FOLDER "llama.cpp's tokenizer tests"; then
  "$python" tools/check_tokenizer.py "$quern" --vocab-folder "$VOCAB_FOLDER"
fi
if given TEMPLATE_FOLDER "published chat templates"; then
  "$python" tools/check_templates.py "$1/tests/render_template" "$TEMPLATE_FOLDER"
fi
if given CONFORMANCE "log probabilities against llama.cpp"; then
  # Asked for a tier that does not exist, the command lists those that do.
  tiers=$(QUERN_ISA=? "$quern" run -hf "$real_model" -p . 2>&1 | sed -n 's/.*usable: \(.*\))/\1/p' | tr -d ,)
  for tier in ${tiers:?}; do
    echo "Tier $tier"
    QUERN_ISA=$tier "$python" "$CONFORMANCE" "$quern perplexity"
  done
fi
