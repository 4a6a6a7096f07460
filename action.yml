name: Allwheel
description: >-
  Takes the place of pypa/cibuildwheel, and runs 'allwheel release'. Each CPython manylinux wheel
  holds every CPU level, and picks the best at import.
inputs:
  package:
    description: The package's folder within the working directory, or its source distribution.
    default: ""
  package-dir:
    description: Another name for package.
    default: .
  output-dir:
    description: Folder for the files to upload. Reports go beside it, as in wheelhouse-reports.
    default: wheelhouse
  config-file:
    description: cibuildwheel's configuration file. By default, the package's own.
    default: ""
  only:
    description: The one identifier to build, such as cp313-manylinux_x86_64.
    default: ""
  extras:
    description: cibuildwheel's extras, separated by commas. With uv, that program is put on PATH.
    default: ""
  python-path:
    description: The Python to install Allwheel with, 3.11 or newer. By default, setup-python's.
    default: ""
  options:
    description: More flags for the command, quoted as in a shell. Nothing in them is expanded.
    default: ""
  runner:
    description: Where to build the CPython manylinux wheels. It is container, host or auto.
    default: container
  install-emulator:
    description: On Linux, install QEMU with apt, so that each level also runs on its oldest CPU.
    default: "true"
  source:
    description: >-
      A project's folder, .tar.gz or .zip, a git URL, or a requirement. With it, the action runs
      'allwheel build' in place of a release, and the reports go with the wheels.
    default: ""
  python:
    description: >-
      CPython versions to build for, separated by spaces. With it, or with --python or --archs in
      options, the action runs 'allwheel build' too.
    default: ""
  output:
    description: Another name for output-dir.
    default: ""
outputs:
  wheels:
    description: The wheels' paths, as a JSON list.
    value: ${{ steps.build.outputs.wheels || steps.build-on-windows.outputs.wheels }}
runs:
  using: composite
  steps:
    - id: python
      # It has Pythons for no other architecture.
      if: inputs.python-path == '' && (runner.arch == 'X64' || runner.arch == 'ARM64')
      uses: actions/setup-python@v6
      with:
        python-version: "3.11 - 3.14"
        update-environment: false
    - name: Install the emulator
      if: inputs.install-emulator == 'true' && runner.os == 'Linux'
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
        PYTHON: ${{ inputs.python-path || steps.python.outputs.python-path || 'python3' }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        "$PYTHON" -m venv --clear "$RUNNER_TEMP/allwheel"
        programs=$RUNNER_TEMP/allwheel/bin
        [ -d "$programs" ] || programs=$RUNNER_TEMP/allwheel/Scripts
        "$programs/python" -m pip install --quiet "$GITHUB_ACTION_PATH" "cibuildwheel[$EXTRAS]"
        # A folder of its own, so that the job's Python stays first on PATH.
        if [[ $EXTRAS == *uv* ]]; then
          mkdir "$RUNNER_TEMP/allwheel/extras"
          cp "$programs"/uv* "$RUNNER_TEMP/allwheel/extras"
          echo "$RUNNER_TEMP/allwheel/extras" >> "$GITHUB_PATH"
        fi
    # Git's bash would put its own link.exe before Microsoft's.
    - id: build-on-windows
      name: Build
      if: runner.os == 'Windows'
      shell: pwsh
      env:
        INPUT_PACKAGE: ${{ inputs.package }}
        INPUT_PACKAGE_DIR: ${{ inputs.package-dir }}
        INPUT_OUTPUT_DIR: ${{ inputs.output-dir }}
        INPUT_CONFIG_FILE: ${{ inputs.config-file }}
        INPUT_ONLY: ${{ inputs.only }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_RUNNER: ${{ inputs.runner }}
        INPUT_SOURCE: ${{ inputs.source }}
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_OUTPUT: ${{ inputs.output }}
      run: |
        & "$env:RUNNER_TEMP\allwheel\Scripts\python.exe" -I -m allwheel._cli.action
    - id: build
      name: Build
      if: runner.os != 'Windows'
      shell: bash
      # Through variables, so that no input is ever read as shell code.
      env:
        INPUT_PACKAGE: ${{ inputs.package }}
        INPUT_PACKAGE_DIR: ${{ inputs.package-dir }}
        INPUT_OUTPUT_DIR: ${{ inputs.output-dir }}
        INPUT_CONFIG_FILE: ${{ inputs.config-file }}
        INPUT_ONLY: ${{ inputs.only }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_RUNNER: ${{ inputs.runner }}
        INPUT_SOURCE: ${{ inputs.source }}
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_OUTPUT: ${{ inputs.output }}
      run: |
        "$RUNNER_TEMP/allwheel/bin/python" -I -m allwheel._cli.action
