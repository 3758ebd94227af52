name: upload-artifact stand-in
description: Copies the folder to $ARTIFACTS, and refuses the names that the real action refuses.
inputs:
  name: {description: As in the real action.}
  path: {description: As in the real action.}
  retention-days: {description: Not used.}
  include-hidden-files: {description: Not used.}
  overwrite: {description: "Not used, so that two artifacts of one name show."}
runs:
  using: composite
  steps:
    - shell: sh
      env:
        NAME: ${{ inputs.name }}
        FOLDER: ${{ inputs.path }}
      run: |
        case $NAME in *[\"\:\<\>\|\*\?\\/]*) exit 1 ;; esac
        [ -z "$(find "$FOLDER" -name '*[":<>|*?]*')" ]
        mkdir "$ARTIFACTS/$NAME"
        cp -RL "$FOLDER/." "$ARTIFACTS/$NAME"
