# Completion for bash. The commands and flags come from the program's own help.

_quern() {
  local word=${COMP_WORDS[COMP_CWORD]} choices=
  if ((COMP_CWORD == 1)); then
    choices=$(quern --help | sed -n 's/^  \([a-z-]*\) .*/\1/p')
  elif [[ $word == -* ]]; then
    choices=$(quern "${COMP_WORDS[1]}" --help 2>/dev/null | sed -En 's/^  ((-[^ ]+, )*-[^ ]+).*/\1/p' | tr -d ,)
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _quern quern
