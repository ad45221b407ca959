# The commands and flags come from the program's own help.

function __quern_flags
    quern (commandline -opc)[2] --help 2>/dev/null | string match -r '^  (?:-\S+, )*-\S+' | string match -ra -- '-[^ ,]+'
end

complete -c quern -f -n __fish_is_first_arg -a "(quern --help | string replace -rf '^  ([a-z-]+) +' '\$1\t')"
complete -c quern -n 'not __fish_is_first_arg; and string match -q -- "-*" (commandline -ct)' -a '(__quern_flags)'
