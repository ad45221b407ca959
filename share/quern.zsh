#compdef quern
# The commands and flags come from the program's own help.

if ((CURRENT == 2)); then
  local -a choices=(${(f)"$(quern --help | sed -En 's/^  ([a-z-]+) +/\1:/p')"})
  _describe command choices
elif [[ $PREFIX == -* ]]; then
  compadd -- $(quern $words[2] --help 2>/dev/null | sed -En 's/^  ((-[^ ]+, )*-[^ ]+).*/\1/p' | tr -d ,)
else
  _files
fi
