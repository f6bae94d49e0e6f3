# Runs in the guest. Each line that is checked is a name and JSON.
/bin/busybox --install -s /bin
mount -t proc none /proc
mount -t sysfs none /sys
export DOTNET_ROOT=/dotnet DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_LTTNG=0 DOTNET_ROLL_FORWARD=Major
export DOTNET_EnableWriteXorExecute=0
cli=/app/dotnet-introspect
# On a terminal, the CLI would draw its progress into those lines.
exec 2>/tmp/errors

say() {
    name=$1
    shift
    echo "$name $("$@" | tr -d '\n' | tr -s ' ')"
}

start() {
    : >/tmp/log
    sleep 9999 | /dotnet/dotnet /app/Fixture.dll "$@" >/tmp/log &
    app=$!
    while ! grep -q ready /tmp/log && [ -e /proc/$app/fd/1 ]; do sleep 1; done
}

start heap
say snapshot $cli gcdump report --json --heap-capture snapshot -p $app
$cli dump collect --type Heap -p $app -o /core
say dump $cli gcdump report --json /core
say stacks $cli dump analyze /core --json -c 'clrstack -all'
say walk $cli gcdump report --json -p $app
kill -9 $app

for server in 0 1; do
    export DOTNET_gcServer=$server
    start snapshot-stress --serve --unload-ms 60000
    for _ in 1 2 3 4 5; do say busy $cli gcdump report --json --heap-capture snapshot -p $app; done
    kill -9 $app
    say own /dotnet/dotnet /app/Fixture.dll snapshot-stress --count 5 --unload-ms 60000
done
cat /tmp/errors
