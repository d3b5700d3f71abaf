# Each folder may include only itself and the folders of lower layers, so there is no cycle. Commas
# join the folders of one layer. docs/architecture.md has the table.
function stack(layers,    count, level, names, folders, i) {
    count = split("common protocol " layers, names, " ")
    for (level = 1; level <= count; level++)
        for (i = split(names[level], folders, ","); i > 0; i--)
            layer[folders[i]] = level
}

function folder_of(path,    parts) {
    return split(path, parts, "/") > 2 ? parts[1] "/" parts[2] : parts[1]
}

function top_of(folder) {
    sub("/.*", "", folder)
    return folder
}

BEGIN {
    stack("daemon/system daemon/bpf,daemon/probes daemon/perf daemon/triggers daemon/log daemon/names daemon/signals " \
          "daemon/capture daemon/flight daemon/server daemon")
    stack("tools/symbols,tools/web tools/client tools/model tools/import tools/perf_data,tools/ftrace " \
          "tools/engine tools/analysis tools/why,tools/sql tools/formats tools/export,tools/flame,tools/http tools/views tools/ui tools/exporter " \
          "tools/cli")
}

/^#include "[a-z]+\// {
    split($2, quoted, "\"")
    from = folder_of(FILENAME)
    to = folder_of(quoted[2])
    apart = top_of(from) != top_of(to) && layer[to] > layer["protocol"]
    if (!layer[from] || !layer[to] || (to != from && layer[to] >= layer[from]) || apart) {
        print FILENAME ":" FNR ": " from "/ may not include " to "/"
        failed = 1
    }
}

END { exit failed }
