# `cargo install` works from a git URL and from the published crate, and each command runs the demo.
source "$(dirname "$0")/common.sh"
commit=$(git rev-parse HEAD)
export CARGO_TARGET_DIR=$EMBEDDING_TARGET
rm -rf "$CARGO_TARGET_DIR/package"
cargo package --locked --no-verify --allow-dirty

enter_empty_folder
echo ">> $(cd "$CARGO_TARGET_DIR/package" && du -h arcmix-*.crate)"
# With the archive's old dates, cargo would take an earlier build for this one.
tar --touch -xf "$CARGO_TARGET_DIR"/package/arcmix-*.crate
cargo install --locked --root from-crate --path arcmix-*/
cargo install --locked --root from-git --git "file://$ROOT" --rev "$commit" arcmix
for source in from-crate from-git; do
    [[ $("$source/bin/arcmix" demo) == *gaussian* ]]
done
