#!/usr/bin/env bash
# Runs a Slurm cluster of $2 nodes with its files in $1, until standard input
# closes. It must be the first process of new network, mount, host name and
# process namespaces, so that all it makes ends with it.
set -euo pipefail
dir=$1 count=$2
cd "$dir"
mkdir state spool scratch dev login-only tmp
export SLURM_CONF=$dir/slurm.conf

cat >slurm.conf <<CONF
ClusterName=test
SlurmctldHost=login(10.77.0.254)
SlurmUser=root
MailProg=/bin/true
AuthInfo=socket=$dir/munge.sock
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool/%n
TmpFS=$dir/scratch/%n
SlurmctldPidFile=$dir/controller.pid
SlurmdPidFile=$dir/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
GresTypes=gpu
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
ReturnToService=1
KillWait=5
NodeName=n[1-$count] NodeAddr=10.77.0.[1-$count] CPUs=8 RealMemory=1000 Gres=gpu:h200:4
PartitionName=batch Nodes=ALL Default=YES
PartitionName=short Nodes=n$count MaxTime=1
PartitionName=closed Nodes=ALL MinNodes=$count
CONF
echo CgroupPlugin=cgroup/v1 >cgroup.conf # or slurmd exits where no cgroup file system is mounted
echo "Name=gpu Type=h200 File=$dir/dev/gpu[0-3]" >gres.conf
for gpu in 0 1 2 3; do mknod "dev/gpu$gpu" c 1 3; done
{
  echo 127.0.0.1 localhost
  echo 10.77.0.254 login
  for i in $(seq "$count"); do echo "10.77.0.$i n$i"; done
} >hosts
mount --bind hosts /etc/hosts
mount -t tmpfs none /run
mount -t tmpfs -o ro none login-only

hostname login
ip link set lo up
ip link add fabric type bridge
ip address add 10.77.0.254/24 dev fabric
ip link set fabric up

(umask 277 && head -c 1024 /dev/urandom >munge.key)
munged --force --socket="$dir/munge.sock" --key-file="$dir/munge.key" --pid-file="$dir/munge.pid" \
  --log-file="$dir/munge.log" --seed-file="$dir/munge.seed"
slurmctld -D -i >controller.log 2>&1 &
until scontrol ping >/dev/null; do sleep 0.05; done

for i in $(seq "$count"); do
  mkdir "spool/n$i" "scratch/n$i"
  ip netns add "n$i"
  ip link add "n$i" master fabric up type veth peer name eth0 netns "n$i"
  ip -n "n$i" -batch - <<<"link set lo up
link set eth0 up
address add 10.77.0.$i/24 dev eth0"
  ip netns exec "n$i" unshare --uts sh -c "hostname n$i && exec slurmd -D -N n$i" >"n$i.log" 2>&1 &
done
until [ "$(sinfo --noheader --partition=batch --states=idle --responding --format=%D)" = "$count" ]; do sleep 0.05; done
echo ready
read -r _ || true
