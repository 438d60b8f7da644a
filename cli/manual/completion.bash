# shellcheck shell=bash
# Completion for hsarr. Commands, options and their choices come from the command's own --help.
# Where nothing is offered, bash completes file names.

_hsarr() {
  local hsarr=${1/#\~/$HOME} word=$2 previous=$3 choices='' help i
  local machines='mi210 mi250x mi300a 8xmi300x radeon cpu'
  COMPREPLY=()

  for ((i = 2; i < COMP_CWORD; i++)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    ((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
    return 0
  done

  # Bash splits --option=value into three words.
  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
  if ((COMP_CWORD == 1)); then
    help=$("$hsarr" --help 2>/dev/null)
    choices=$(sed -n '/^Subcommands:/,/^$/s/^  \([a-z]\{1,\}\).*/\1/p' <<<"$help")
  else
    help=$("$hsarr" "${COMP_WORDS[1]}" --help 2>/dev/null)
  fi

  if [[ $word == -* ]]; then
    choices=$(sed -n 's/^  \(-[^ ]*\).*/\1/p' <<<"$help" | tr , ' ')
  elif [[ $previous == --machine || ($previous == machine && $COMP_CWORD -eq 2) ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$machines" -f -- "$word")
    return 0
  elif [[ $help =~ [\ ,]"$previous"\ [A-Z]+:\{([a-z,]+)\} ]]; then
    choices=${BASH_REMATCH[1]//,/ }
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -o filenames -F _hsarr hsarr
