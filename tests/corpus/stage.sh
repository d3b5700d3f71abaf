# shellcheck shell=sh
# The words that a scene's lines may use. The guest's shell reads this first.

CGROUPS=/sys/fs/cgroup

# fault COMMAND...: tells that the fault lasts as long as the command.
fault() {
    began=$(plant now)
    "$@"
    printf '\nfault %s %s\n' "$began" "$(plant now)"
}

# hold SECONDS FILE VALUE USUAL: a setting has another value for a while.
hold() {
    echo "$3" >"$2"
    sleep "$1"
    echo "$4" >"$2"
}

# suspend_for SECONDS PID
suspend_for() {
    kill -STOP "$2"
    sleep "$1"
    kill -CONT "$2"
}

# within CGROUP COMMAND...: becomes the command, in that cgroup.
within() {
    echo 0 >"$CGROUPS/$1/cgroup.procs"
    shift
    exec "$@"
}

# limit_disk CGROUP LIMIT: makes a cgroup with such a limit as riops=20.
limit_disk() {
    mkdir -p "$CGROUPS/$1"
    echo "$(cat /sys/block/vda/dev) $2" >"$CGROUPS/$1/io.max"
}

await_redis() {
    until redis-cli ping >/dev/null 2>&1; do sleep 0.1; done
}

# timed COMMAND...: tells how long it took, as the harm.
timed() {
    started=$(plant now)
    "$@"
    echo "harm $(($(plant now) - started))"
}

# await_port PORT: until something listens there.
await_port() {
    until grep -q ":$(printf %04X "$1") 0*:0000 0A" /proc/net/tcp; do sleep 0.1; done
}
