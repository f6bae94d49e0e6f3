#!/busybox sh
# The guest's first process: mounts the disk, and runs the cases on it.
/busybox mkdir -p /dev /disk
/busybox mount -t devtmpfs none /dev
for module in /modules/*; do /busybox insmod "$module"; done
while [ ! -e /dev/vda ]; do /busybox sleep 0.2; done
/busybox mount -t ext4 /dev/vda /disk
/busybox mount --move /dev /disk/dev
/busybox chroot /disk /bin/busybox sh /cases.sh
/busybox poweroff -f
