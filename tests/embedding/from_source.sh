# Outside projects build arcmix from a git URL and from a folder, without the command's dependencies.
source "$(dirname "$0")/common.sh"
commit=$(git rev-parse HEAD)
dependencies=$(cargo tree --locked --no-default-features --edges normal --prefix none)
[[ $dependencies == *rayon* && $dependencies != *clap* ]]

enter_empty_folder
copy_consumer
cargo_folder=-DARCMIX_CARGO_TARGET_DIR=$EMBEDDING_TARGET
check_cmake_route FetchContent "$cargo_folder" -DARCMIX_URL="file://$ROOT" -DARCMIX_COMMIT="$commit"
[[ ! -e build-FetchContent/_deps/arcmix-build/arcmix ]]

mkdir third_party
mv build-FetchContent/_deps/arcmix-src third_party/arcmix
check_cmake_route add_subdirectory "$cargo_folder"
