likwid-perfctr(1)

# NAME

likwid-perfctr - pmugate's stand-in for the LIKWID tool of that name

# SYNOPSIS

*likwid-perfctr* [_OPTIONS_] *-g* _GROUP_ _PROGRAM_ [_ARGUMENT_...]

*likwid-perfctr* [_OPTIONS_] *-g* _GROUP_ *-S*|*-t* _TIME_

*likwid-perfctr* *-a*|*-e*|*-E* _TEXT_|*-H* *-g* _GROUP_|*-i*|*-v*

# DESCRIPTION

Measures as *pmugate stat* does, with the options and the output of LIKWID 5.2,
so that existing scripts keep working. It is installed in _lib/pmugate/bin_; put
that folder first on PATH. The page _moving-from-likwid.md_ of pmugate's manual
lists the differences.

# MEASURING

*pmugate*(1) describes these options under *stat*, and the CPU expressions:

*-g*, *--group*; *-c*, *--cpus*; *-C*, *--pin*; *-s*, *--skip*; *-m*, *--marker*;
*-t*, *--timeline*; *-S*, *--duration*; *-T*, *--rotate*; *-f*, *--force*; *-M*,
*--mode*; *--perfpid*, *--execpid*, *--perfflags*; *--rdpmc*; *-V*, *--verbose*.

Here *-g* is required, groups take turns of 2s by default, *-m*, *-t* and *-S*
exclude each other, and a smaller OMP_NUM_THREADS cuts the list of *-C*.

*--perfpid*, *--execpid* and *--perfflags* choose perf_event only if no mode is
named and it can count every event. In other modes they are ignored.

A long option may have one dash. A _PROGRAM_ that is the only word and names no
file is split at its blanks.

A timeline goes to standard error unless *-o* is given. Each row has the group's
number, the number of values and of CPUs, the seconds since the start, and then
each metric for all CPUs in turn. The last, partial interval is dropped.

# OUTPUT

*-O*
	Write CSV.

*-o*, *--output* _FILE_
	Write there: tables for _.txt_, JSON for _.json_, XML for _.xml_, and else
	CSV. %h is the host, %p the process, %j the job and %r the rank.

*--stats*
	Add sum, minimum, maximum and mean even for one CPU.

*-Z*
	Write 0 for a value that is not available.

*--outprefix* _TEXT_
	Start each line of a timeline with _TEXT_.

# LISTINGS

*-a*
	The groups.

*-H*
	The events, formulas and description of the groups given with *-g*.

*-e*
	The counters and events.

*-E* _TEXT_
	The events whose names hold _TEXT_, in any case, and their counters.

*-i*, *--info*
	The CPU.

*-h*, *--help*
	The options.

*-v*, *--version*
	The version of LIKWID's interface, and pmugate's.

# EXIT STATUS

The program's status, 128 plus the signal that ended it, or 127 if it cannot be
run. Otherwise 1 for a usage mistake, an unavailable count, or *-m* with calls
left out or with markers that were never started.

# SEE ALSO

*pmugate*(1), *pmugated*(8)
