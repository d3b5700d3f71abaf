# Each folder may include only itself and those below it.
BEGIN {
    allowed["common"] = " common "
    allowed["protocol"] = " common protocol "
    allowed["daemon"] = " common protocol daemon "
    allowed["tools"] = " common protocol tools "
}

/^#include "[a-z]+\// {
    split(FILENAME, from, "/")
    split($2, to, "[\"/]")
    if (!index(allowed[from[1]], " " to[2] " ")) {
        print FILENAME ":" FNR ": " from[1] "/ may not include " to[2] "/"
        failed = 1
    }
}

END { exit failed }
