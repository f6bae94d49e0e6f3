# Runs in the guest. Calls of `case_of` are appended.
/bin/busybox --install -s /bin
mount -t proc none /proc
mount -t sysfs none /sys
mount -t cgroup2 none /sys/fs/cgroup
echo '+memory +pids' >/sys/fs/cgroup/cgroup.subtree_control
export DOTNET_ROOT=/dotnet DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_LTTNG=0
# The first makes the runtime much faster here. Without the second, the heap could not reach 80% of the limit.
export DOTNET_EnableWriteXorExecute=0 DOTNET_GCHeapHardLimitPercent=5F
# So that the runtime's files are cached at another cgroup's cost.
find /dotnet /app /lib -type f -exec cat {} + >/dev/null

# SHAPE PERCENT SETTING STEP...
case_of() {
    echo "case $*"
    shape=$1 percent=$2 setting=$3 group=/sys/fs/cgroup/case
    shift 3
    mkdir $group /scratch
    echo 200M >$group/memory.max
    tries=
    case $setting in
    busy*) echo "${setting#busy}M" >$group/memory.max && tries=$(yes "$1" | head -n 19) ;;
    esac
    echo 1 >$group/memory.oom.group
    : >/scratch/log
    (
        echo 0 >$group/cgroup.procs
        case $setting in
        # Read twice, so that the kernel takes it for cache that is in use.
        cache) dd if=/dev/zero of=/scratch/cached bs=1M count=120 conv=fsync 2>/dev/null && cat /scratch/cached /scratch/cached >/dev/null ;;
        yama*) echo "${setting#yama}" >/proc/sys/kernel/yama/ptrace_scope ;;
        pids*) echo "${setting#pids}" >$group/pids.max ;;
        esac
        exec /dotnet/dotnet /app/Patient.dll "$shape" "$percent" /scratch "$@" $tries >/scratch/log 2>&1
    ) &
    app=$! seconds=0
    while ! grep -q '^done' /scratch/log && [ -e /proc/$app/fd/1 ] && [ $((seconds += 1)) -lt 900 ]; do sleep 1; done
    grep -v '^\[createdump' /scratch/log
    if [ -z "$tries" ] && grep -q '^done' /scratch/log; then
        for mode in snapshot walk; do
            outcome=$(/app/dotnet-introspect gcdump collect --timeout 300 -p $app --heap-capture $mode -o /scratch/outside.gcdump 2>&1) && outcome=ok
            echo "step outside $mode: $(echo "$outcome" | tail -n 1)"
        done
    fi
    [ -e /proc/$app/fd/1 ] && grep -q '^done' /scratch/log && state=alive || state=dead
    echo "end $state $(grep '^oom_kill ' $group/memory.events) peak $(($(cat $group/memory.peak) >> 20)) MB"
    echo 1 >$group/cgroup.kill
    wait
    rm -rf /scratch /tmp/*
    until rmdir $group 2>/dev/null; do sleep 1; done
}

