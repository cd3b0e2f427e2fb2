# shellcheck shell=bash
# The scene of ci/demo that shows the command line. The README's picture is drawn from it.

# on_terminal ARGUMENT...: shows `helm jobledger` as a terminal would get it, and adds that to the transcript.
on_terminal() {
  local status=0 spawn='import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))'
  output=$(in_cluster env -u NO_COLOR TERM=xterm python -c "$spawn" helm4 jobledger "$@" </dev/null) || status=$?
  output=${output//$'\r'/}
  printf '\n$ helm jobledger %s\n%s\n' "$*" "$output" | tee -a "${stage:?}/transcript" |
    sed -e $'s/\e\\[[0-9]*m//g' -e '3,$s/^/  /'
  return "$status"
}

scene_cli() {
  title "The command line: what will run, and why it failed"
  local release=("${shop[@]:?set by helm.sh}")
  on_terminal plan "${release[@]}" --set migration.target=3
  claim "plan names the field that changes" output_has 'shop-migrate*run*env?TARGET?'
  ! on_terminal upgrade "${release[@]}" --set migration.target=3,preflight.fail=true ||
    die "that command should have failed"
  claim "upgrade shows the hook's log and its exit code" output_has 'locked by a running backup*exited with code 3'
  on_terminal status
  claim "status still knows, though Helm has deleted the hook" output_has 'shop-preflight*failed*running backup'
  [[ -z ${picture:-} ]] || python ci/picture.py "$stage/transcript" >"$picture"
}
