const bash = `# Completion of skillwave for bash 4 or later. In ~/.bashrc: source <(skillwave completion bash)
_skillwave() {
  local line=\${COMP_LINE:0:COMP_POINT} kind value
  # Bash replaces only what follows the last "=" or ":" of a word.
  local word=\${line##*[[:space:]]}
  local kept=\${word%"$2"}
  COMPREPLY=()
  {
    read -r kind
    while IFS=$'\\t' read -r value _; do
      printf -v value %q "\${value#"$kept"}"
      COMPREPLY+=("$value")
    done
  } < <(skillwave __complete -- "$line" 2>/dev/null </dev/null)
  case $kind in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
  esac
}
complete -F _skillwave skillwave
`;

const zsh = `#compdef skillwave
# Completion of skillwave for zsh. In ~/.zshrc, after compinit: source <(skillwave completion zsh)
_skillwave() {
  local -a reply offers
  reply=("\${(@f)$(skillwave __complete -- "\${(j: :)words[1,CURRENT-1]} $PREFIX" 2>/dev/null </dev/null)}")
  case $reply[1] in
    files) compset -P '--[^=]#='; _files ;;
    folders) compset -P '--[^=]#='; _files -/ ;;
    *)
      offers=("\${(@)\${(@)reply[2,-1]//:/\\\\:}/$'\\t'/:}")
      _describe skillwave offers
      ;;
  esac
}
if [[ $funcstack[1] == _skillwave ]]; then _skillwave; else compdef _skillwave skillwave; fi
`;

const fish = `# Completion of skillwave for fish. In ~/.config/fish/config.fish: skillwave completion fish | source
function __skillwave_offers
    set -l line (commandline --current-process --cut-at-cursor | string collect)
    set -l reply (skillwave __complete -- "$line" 2>/dev/null </dev/null)
    set -l word (commandline --current-token --cut-at-cursor)
    set -l flag (string match --regex -- '^--[^=]*=' "$word")
    set -l path (string replace --regex -- '^--[^=]*=' '' "$word")
    switch "$reply[1]"
        case files
            __fish_complete_path "$path" | string replace --regex -- '^' "$flag"
        case folders
            __fish_complete_directories "$path" | string replace --regex -- '^' "$flag"
        case '*'
            string join -- \\n $reply[2..]
    end
end
complete --command skillwave --erase
complete --command skillwave --no-files --arguments '(__skillwave_offers)'
`;

/**
 * Each script passes the line up to the cursor, as text, to `skillwave __complete`. That prints `words`, `files` or
 * `folders`; after `words` comes one line for each completion, with its description after a tab. Users save these
 * scripts, so this format must stay stable.
 *
 * Unlike those of completion libraries, no script evaluates the line: a `$(…)` in it must not run on Tab.
 */
export const completionScripts = { bash, zsh, fish };
