# A bare allocation is allowed only where its result goes straight to gv_must_exist.
/(^|[^_[:alnum:]])(malloc|calloc|realloc|reallocarray|strn?dup)\(/ &&
!/gv_must_exist\((malloc|strndup)\(/ {
    print FILENAME ":" FNR ": allocate with common/memory.h"
    failed = 1
}

END { exit failed }
