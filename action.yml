name: Allwheel
description: Build and test one manylinux wheel that holds every CPU level and picks the best at import.
inputs:
  source:
    description: A project's folder, .tar.gz or .zip, a git URL, or a requirement.
    default: .
  output:
    description: Folder for the wheels and their reports.
    default: wheelhouse
  runner:
    description: container, host or auto.
    default: container
  python:
    description: CPython versions to build for, separated by spaces.
    default: ""
  options:
    description: More flags for 'allwheel build', quoted as in a shell. Nothing in them is expanded.
    default: ""
  install-emulator:
    description: Install QEMU with apt, so that each level also runs on its oldest CPU.
    default: "true"
outputs:
  wheels:
    description: The wheels' paths, as a JSON list.
    value: ${{ steps.build.outputs.wheels }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11 - 3.14"
        update-environment: false
    - name: Install the emulator
      if: inputs.install-emulator == 'true'
      shell: bash
      run: |
        if ! command -v "qemu-$(uname -m)" "qemu-$(uname -m)-static" >/dev/null; then
          as_root=()
          [ "$(id -u)" = 0 ] || as_root=(sudo)
          "${as_root[@]}" apt-get update -q
          "${as_root[@]}" apt-get install -qy --no-install-recommends qemu-user
        fi
    - name: Install Allwheel
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv --clear "$RUNNER_TEMP/allwheel"
        "$RUNNER_TEMP/allwheel/bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH"
    - id: build
      name: Build
      shell: bash
      # Through variables, so that no input is ever read as shell code.
      env:
        INPUT_SOURCE: ${{ inputs.source }}
        INPUT_OUTPUT: ${{ inputs.output }}
        INPUT_RUNNER: ${{ inputs.runner }}
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_OPTIONS: ${{ inputs.options }}
      run: |
        "$RUNNER_TEMP/allwheel/bin/python" -I -m allwheel._cli.action
