name: Test tools
description: Installs the programs that the tests need and that the runner's image lacks.

runs:
  using: composite
  steps:
    - shell: bash
      run: |
        sudo apt-get update -qq
        sudo apt-get install -y -qq --no-install-recommends fish prometheus zsh
        "$CONDA/bin/conda" create -y -q -p "$RUNNER_TEMP/tools" --override-channels -c conda-forge 'llama.cpp=*=cpu*' seaweedfs
        {
          echo "SKILLWAVE_LLAMA_SERVER=$RUNNER_TEMP/tools/bin/llama-server"
          echo "SKILLWAVE_WEED=$RUNNER_TEMP/tools/bin/weed"
        } >>"$GITHUB_ENV"
