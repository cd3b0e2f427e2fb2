# shellcheck shell=bash
# The scene of ci/demo in which a managed deploy fails, and is mended.

scene_failed_deploy() {
  title "A migration fails, and so does its deploy"
  local fixed=("${managed[@]:?set by operator.sh}" --wait --wait-for-jobs --set migration.target=6) broken before
  broken=("${fixed[@]}" --set "migration.fail=true,migration.retries=0")
  show_failure helm upgrade "${broken[@]}"
  claim "Helm names the migration" output_has shop-migrate
  show helm jobledger status
  claim "status has its last words" output_has 'shop-migrate*failed*column total already exists'

  title "The fix runs, and vouches only for itself"
  show helm upgrade "${fixed[@]}"
  show kubectl logs --selector jobledger.dev/stem=shop-migrate --tail 1
  claim "the deploy passed, and version 6 has run" output_has "migrated to version 6"
  show_failure helm upgrade "${broken[@]}"
  show kubectl get "${migration:?set by operator.sh}" --output 'jsonpath={.status.state}: {.status.message}'
  claim "the broken version has never succeeded, so it is not skipped: it fails again" output_has "failed: *code 4"
  before=$(migration_pods)
  show helm upgrade "${fixed[@]}"
  claim "going back to the fix passes, and starts no pod" test -z "$(comm -13 <(sort <<<"$before") <(migration_pods | sort))"
}
