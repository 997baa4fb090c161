# The Codex CLI as a step. It needs an image that has it (npm install --global @openai/codex), and a Secret:
#   kubectl create secret generic skillwave-env-codex --from-literal=CODEX_API_KEY=... \
#     --from-literal=CODEX_BASE_URL=https://api.openai.com/v1 --from-literal=CODEX_MODEL=...
apiVersion: skillwave.dev/v1alpha1
kind: Workflow
metadata:
  name: codex
spec:
  inputs:
    task: Correct the spelling in README.md.
  workspace:
    git:
      url: https://git.example.com/you/project.git
  agents:
    - id: codex
      type: command
      # Its own sandbox needs rights that a restricted pod lacks. The tool container is the sandbox.
      command: |
        set -eu
        export CODEX_HOME="$(mktemp -d)"
        cat >"$CODEX_HOME/config.toml" <<END
        model_provider = "own"
        approval_policy = "never"
        analytics.enabled = false
        features = { apps = false, plugins = false }
        model_providers.own = { name = "own", base_url = "$CODEX_BASE_URL", env_key = "CODEX_API_KEY" }
        END
        codex exec --sandbox danger-full-access --skip-git-repo-check --model "$CODEX_MODEL" -
  steps:
    - id: edit
      agent: codex
      image: registry.example.com/you/codex:1
      secrets: [skillwave-env-codex]
      description: '{task}'
