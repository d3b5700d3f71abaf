# shellcheck shell=bash
# Completion for gavial and gaviald. Commands and options are read from the programs' own --help.

_gavial()
{
    local program=$1 word=$2 previous=$3 index help
    for ((index = 1; index < COMP_CWORD; index++)); do
        if [[ ${COMP_WORDS[index]} == -- ]]; then
            ((index + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
            return
        fi
    done

    if [[ ${program##*/} == gaviald ]]; then
        help=$("$program" --help-all 2>/dev/null)
    elif ((COMP_CWORD > 1)) && [[ ${COMP_WORDS[1]} != help ]]; then
        help=$("$program" "${COMP_WORDS[1]}" --help-all 2>/dev/null)
    else
        help=$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z-]*\)  .*/\1/p')
        mapfile -t COMPREPLY < <(compgen -W "$help --help --version" -- "$word")
        return
    fi

    # Where nothing is offered, bash completes file names.
    local words
    if [[ $word == -* ]]; then
        words="$(sed -n 's/^  \(-., \|    \)\(--[a-z0-9-]*\).*/\2/p' <<<"$help") --help"
    elif [[ $previous == -* ]]; then
        # An option whose value is spelled a|b offers both.
        words=$(grep -E -- "^ +(-., )?${previous}[, ]" <<<"$help" 2>/dev/null |
            sed -n 's/^[^|]*--[a-z0-9-]* \([a-z0-9-]*\(|[a-z0-9-]*\)\+\).*/\1/p' | tr '|' ' ')
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$word")
}

complete -o default -F _gavial gavial gaviald
