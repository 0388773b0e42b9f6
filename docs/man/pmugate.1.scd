pmugate(1)

# NAME

pmugate - measure programs and nodes with hardware counters

# SYNOPSIS

*pmugate* _COMMAND_ [_OPTIONS_]

*pmugate* *--version*

# DESCRIPTION

*pmugate* gets the CPU's performance and energy counters from *pmugated*(8),
and so needs no privileges. Where no daemon listens, *stat* says so and uses the
kernel's perf_event interface.

Results go to standard output and notes to standard error. Every command takes
*-h* or *--help*. A _TIME_ has the unit *s*, *ms* or *us*.

# COMMANDS

## analyze [OPTIONS] PROGRAM [ARGUMENT...]

Runs the program once for each group that this CPU needs, and shows its regions
as a tree, with what bounds each, the figures behind that, and what to try.
Regions are those of *stat --auto*. Only the first run shows its output, and all
get the same input. Under *mpirun*(1) or *srun*(1) there is one run, each rank
writes a result file, and rank 0 shows the job.

*--once*
	Run it once, with the groups taking turns. The counts are scaled.

*-T*, *--rotate* _TIME_
	With *--once*: the length of a turn; 20ms by default.

*--no-regions*
	Count the program as a whole.

*--no-peaks*
	Do not measure the roofs of the CPUs where they are not known yet.

*--all*
	Show every region and top-down node, and the source of each verdict.

*-o*, *--output* _FILE_
	Write there, not to standard output. Its suffix chooses the format, as for
	*report*.

*--json* _FILE_
	Also write a result file, with the analysis. For a job it gets the merged
	ranks; a name that does not end in _.json_ is the folder for their own files.

*-C*, *--pin* _CPUS_, *-c*, *--cpus* _CPUS_, *-f*, *--force*, *-M*, *--mode* _MODE_
	As for *stat*.

## stat [OPTIONS] [PROGRAM [ARGUMENT...]]

Measures a program, its marked regions, or the node for a time. Counters count
everything that runs on the measured CPUs; the row _Other programs_ gives the
share of their busy time that was not the program's. Options end at the
program's name.

*-g*, *--group* _GROUP_
	A group, a group file, or events joined by commas. Several take turns. The
	default is SUMMARY, or SOFTWARE where there are no hardware counters.

*-c*, *--cpus* _CPUS_
	Measure these CPUs; see *CPU EXPRESSIONS*. The default is all allowed ones.

*-C*, *--pin* _CPUS_
	Also pin the program's threads and forked workers to them, in order. OpenMP
	threads are placed through OMP_PLACES. Helper threads of MPI and other
	runtimes take no CPU, and nor do wrappers or commands that it runs.

*-s*, *--skip* _HEX_
	With *-C*: bit _n_ leaves the _n_-th new thread unpinned, counting from 0.

*-m*, *--marker*
	Measure the regions that the program marks, in all of its processes. Without
	*-C*, a thread is held on one CPU while it is in a region. A call that is
	never stopped is left out, and the result says so.

*--auto*
	As *-m*, and also make a region of each OpenMP parallel construct, kind of MPI
	call, Kokkos kernel, and function that was built with
	*-finstrument-functions*. Those whose calls are too short to measure are
	folded into their parents, and listed.

*--rdpmc*
	With *-m*: threads read their own core counters, with no system call, where
	the kernel allows it.

*--all-cpus*
	With *-m*: each region counts on all measured CPUs, as for a call of threaded
	code that has no markers of its own.

*-t*, *--timeline* _TIME_
	Write the values of every interval. With no program, until interrupted.

*-S*, *--duration* _TIME_
	Measure for this long, with no program.

*-T*, *--rotate* _TIME_
	The turn of each of several groups; 100ms by default. Counts are not scaled.

*-p*, *--pid* _PID_
	Measure a running process, until it ends.

*-r*, *--repeat* _N_
	Run _N_ times, and show the mean and the spread.

*--per-cpu*
	Show every CPU and box.

*--json* _FILE_
	Also write a result file. Under *mpirun*(1) or *srun*(1), a name that does
	not end in _.json_ is a folder for the files of all ranks; without the
	option they choose a new one.

*-o*, *--output* _FILE_
	Write there, not to standard output. In both file names, %h is the host, %p
	the process, %j the job and %r the rank.

*--format* table|csv|json|influx
	By default a table, or as the suffix _.csv_, _.json_ or _.lp_ says. The
	suffixes _.html_ and _.xml_ are refused; see *report* and *likwid-perfctr*(1).

*-f*, *--force*
	Take counters that another tool has left running.

*-M*, *--mode* daemon|direct|perf
	How to reach the counters; also 1, 0 and -1.

*--perfpid* _PID_, *--execpid*, *--perfflags* _HEX_
	Use perf_event, and count only that process, only the program, or with
	those flags.

*-V*, *--verbose* _LEVEL_
	From 0 to 3.

## topology [CPUS]

Shows the node's CPUs, domains and kinds of core, or the CPUs that an expression
selects.

*--per-cpu*
	Show the core, cache, die, NUMA node and socket of each CPU.

## peaks [OPTIONS]

Measures the most FLOP/s, by precision and vector width, and the most bytes/s,
by cache level and for memory, that CPUs reach together. It takes about five
seconds and needs no counters. The roofs are remembered for the node, and later
runs on the same CPUs carry them in their results.

*-C*, *--cpus* _CPUS_
	Run on these CPUs; the default is all that are allowed.

*--show*
	Print the remembered roofs, and measure nothing.

*--replace*
	Remember the new roofs even if they are lower, unless the node was busy.

*--json* _FILE_
	Also write the roofs as JSON; *-* is standard output.

## report [OPTIONS] PATH...

Shows a result file, or merges the files of a parallel job's ranks. Nested
regions are shown as a tree, with and without the regions inside them. Runs or
jobs that measured different groups are merged region by region, and analysed.

*--html*, *--svg*, *--csv*
	Write one self-contained page, the roofline, or one value a line.

*--json*
	Write the merged run or job as JSON, with its analysis.

*--analysis*, *--all*, *--tables*
	Show what bounds each region, the same without omissions, or each group's
	tables. The first is the default for a result of *analyze*.

*-o*, *--output* _FILE_
	Write there. The suffixes _.html_, _.svg_, _.csv_ and _.json_ also choose
	the format.

*--per-cpu*
	Show every CPU, or every node and rank, and every box.

*-r*, *--region* _NAME_
	Show only this region; may be repeated.

*--job* _ID_
	Merge only the ranks of this job.

*--baseline* _PATH_
	Draw this earlier result into the roofline too.

*--peak-flops* _GFLOPS_, *--peak-bandwidth* _GBYTES_
	The roofs of the roofline, in place of those that *peaks* measured.

## diff [OPTIONS] A B

Compares two result files, or two jobs' folders, region by region.

*-r*, *--region* _NAME_
	Compare only this region; may be repeated.

*--fail-above* _NAME_=_PERCENT_%, *--fail-below* _NAME_=_PERCENT_%
	Exit with 2 if the metric or event _NAME_ rises, or falls, by more than that
	in any region, or has no value; may be repeated. A region's name stands for
	its runtime.

*-o*, *--output* _FILE_, *--format* table|csv|json|markdown
	Where and how to write. By default the format follows the file's suffix.

## top [OPTIONS]

Shows the node's IPC, FLOP rate, memory bandwidth and power, live. *q* quits.

*-c*, *--cpus* _CPUS_, *-g*, *--group* _GROUP_
	What to measure; by default all CPUs and SUMMARY.

*-t*, *--interval* _TIME_
	The time between updates; 1s by default.

*-n*, *--count* _N_
	Print so many updates as plain text, then end.

## export [OPTIONS]

Serves the node's counters to Prometheus, and gives way to jobs.
*pmugate-export*(1) describes *--listen*, *--resolution*, *-c*, *--cpus*, *-g* and
*--group*.

## events [OPTIONS] [TEXT...]

Lists or searches the events, or explains an event string.

*--cpu* _FAMILY_
	Another CPU family than this node's.

*--all*
	List every event, also those without a description and those of libpfm4.

*--json*
	Print a list of JSON objects.

*events import* _FILE_... adds the events of Intel's or Linux perf's JSON files,
plain or compressed with gzip. It takes *--cpu*, and:

*--core* performance|efficiency|low-power
	The cores of a hybrid CPU that Intel's file is for.

*--system*
	Import for all users of this installation.

## groups [OPTIONS] [NAME]

Lists the groups, each with its file if it has one, or explains a group or group
file.

*-s*, *--search* _TEXT_
	List the groups that mention _TEXT_.

*--dump*
	Write the group _NAME_ to standard output as a group file to start from.

*--cpu* _FAMILY_
	Another CPU family than this node's.

## selftest [OPTIONS] [GROUP...]

Runs kernels whose work is known, and compares what each group measures. Then
it checks markers, in one thread and in two. The exit status is 1 if a check is
wrong, or a group has none that is right.

*-C*, *--cpu* _NUMBER_
	The CPU to run on. The second thread runs on another of the allowed CPUs.

*-M*, *--mode* _MODE_
	*daemon*, *direct* or *perf*, as for *stat*.

*--json* _FILE_
	Also writes the verdicts, the CPU, the kernel, the units that were found and
	why any is absent. It names no host and no user. *-* is standard output, in
	place of the table.

## doctor

Checks why counters are not available, and prints the command that fixes it.

## status

Shows who holds which counters.

## allowlist [OPTIONS]

Prints every register that clients can reach, with its write mask.

*--cpu* _FAMILY_
	Another CPU family than this node's.

## reg [OPTIONS] read|write ADDRESS [VALUE]

Reads or writes one register of the allowlist, through the daemon's checks.

*-c*, *--cpu* _CPU_
	Whose register.

*--unit* _NAME_, *--box* _N_
	A box of a PCI or memory-mapped unit; _ADDRESS_ is then an offset in it.

*--hold* _TIME_
	Keep a written value for so long. Then it is restored.

## help [COMMAND [SUBCOMMAND]]

Lists the commands, or shows the options and examples of one.

# CPU EXPRESSIONS

The domains are N (node), S0 (socket), D0 (die), C0 (last-level cache), M0 (NUMA
node) and so on. They hold only the CPUs that the process may use.

*0,4-7*
	OS numbers. Where only some CPUs are allowed, indexes into those.

*S0*, *S0:0-3*, *L:S0:0-3*
	A domain, or indexes into it, with one CPU of each core first.

*E:*_DOMAIN_:_N_[:_CHUNK_:_STRIDE_[:_OFFSET_]]
	_N_ CPUs with SMT siblings adjacent, _CHUNK_ at a time, every _STRIDE_.

*S:scatter*[:_N_], *S:balanced*[:_N_], *S:cbalanced*[:_N_]
	From each socket (or D, C, M) in turn; an equal block from each; the same on
	as many cores as possible.

_A_@_B_
	One after the other.

# EXIT STATUS

0 for success, and 1 for a failure. *stat* gives the program's status if that is
not 0, 128 plus the signal that ended it, and 127 if it cannot be run. It gives
1 if a count of a group named with *-g* is unavailable or *-m* found no region or
left calls out, except in a rank of a parallel job. It passes signals on to the
program, and still prints the results.

# ENVIRONMENT

*PMUGATE_SOCKET*
	The daemon's socket, in place of _/run/pmugate/socket_.

*PMUGATE_GROUP_PATH*
	Folders of group files, separated by colons. They are searched before the
	site's, and have the same layout.

*PMUGATE_NODE_NAME*
	The node's name in results, in place of the host name.

*PMUGATE_SUBSTITUTES*
	1: beside the NMI watchdog, a list of events takes estimates for cycles and
	instructions, as a group does. *analyze* sets it.

*PMUGATE_RDPMC*
	If 1, a marked program's threads read their own core counters, as with
	*--rdpmc*.

*PMUGATE_REGIONS_ON_ALL_CPUS*
	If 1, a marked program's regions count on all measured CPUs, as with
	*--all-cpus*.

*PMUGATE_YIELD*
	If 1, *stat* takes only free counters, and gives them up to whoever asks.

*LIKWID_MODE*, *LIKWID_FORCE*
	Defaults for *-M* and *-f*.

*LIKWID_IGNORE_CPUSET*
	If set, CPU expressions cover the whole node.

*NO_COLOR*
	If set, tables have no colour on a terminal either.

# FILES

_/etc/pmugate/groups/FAMILY/NAME.txt_, _/etc/pmugate/groups/NAME.txt_
	The site's groups, for one CPU family or for all, under the installation
	prefix unless that is _/usr_. They go before the built-in ones.

_~/.likwid/groups/CPU/NAME.txt_
	The user's groups, where _CPU_ is LIKWID's name for the family.

_~/.cache/pmugate/roofs-HOST-HASH_
	The roofs that *peaks* has measured on one node. *XDG_CACHE_HOME* replaces
	_~/.cache_.

_/dev/shm/pmugate-UID-HASH_
	Through this the ranks of a job on one node find each other, with *-m*. The
	last one removes it.

# EXAMPLES

```
pmugate stat -C S0:0-3 -g MEM_DP -m --json run.json ./program
pmugate report run.json -o run.html
mpirun -n 64 --bind-to core pmugate stat -g MEM_DP -m ./app
```

# SEE ALSO

*likwid-perfctr*(1), *pmugate-export*(1), *pmugated*(8), *pmugate-policy*(5)
