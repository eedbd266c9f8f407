# A script that turns cargo's ARCHIVE into one OBJECT whose only global symbols are the functions in HEADER.
#
# The archive holds Rust's standard library with thousands of global symbols. They would clash with those of
# another Rust library, stand in for the host's own maths functions, and be exported by its shared libraries.

file(READ "${HEADER}" header)
string(REGEX MATCHALL "arcmix_[a-z0-9_]+\\(" functions "${header}")
list(TRANSFORM functions REPLACE "\\($" "")
list(TRANSFORM functions PREPEND --undefined= OUTPUT_VARIABLE roots)
list(TRANSFORM functions PREPEND --keep-global-symbol= OUTPUT_VARIABLE kept)

execute_process(COMMAND "${LINKER}" -r --gc-sections --strip-debug ${roots} "${ARCHIVE}" -o "${OBJECT}.new"
                COMMAND_ERROR_IS_FATAL ANY)
# Symbols that only discarded code used stay behind as strong ones, and an older glibc lacks some of them.
set(unused --wildcard --strip-unneeded-symbol=* --strip-unneeded-symbol=!arcmix_* --strip-unneeded-symbol=!_ZN*
           --strip-unneeded-symbol=!_R*)
# A linker would merge section groups with another Rust library's, and drop the symbols that are now local.
execute_process(COMMAND "${OBJCOPY}" ${kept} ${unused} --remove-section=.group --remove-section=.llvmbc
                        --remove-section=.llvmcmd "${OBJECT}.new"
                COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${OBJECT}.new" "${OBJECT}"
                COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE "${OBJECT}.new")
