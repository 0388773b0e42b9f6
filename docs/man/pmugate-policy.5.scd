pmugate-policy(5)

# NAME

pmugate-policy - who may measure what through pmugated

# SYNOPSIS

_/etc/pmugate/policy.toml_++
_/etc/pmugate/policy.d/\*.toml_++
_/run/pmugate/policy.d/\*.toml_

# DESCRIPTION

The policy is TOML, and grants classes to users. A client has the classes of its
user, of all its groups, and of *everyone*, as the kernel reported them when it
connected. Whatever its classes, it may name only the CPUs of its cpuset.

*core*
	Counts of user mode, and each CPU's clock.

*kernel*
	Counts of kernel mode too.

*uncore*
	Units that see a whole socket or L3 cache, such as memory controllers.

*energy*
	RAPL, temperature, throttling, voltage and p-state.

*all*
	The four above.

Root and the group _pmugate_ have all classes, unless a file names them. Nobody
else has any.

The grants of all files add up. For a limit and the engine the last file wins,
in the order above and by name within a folder. With *pmugated --config* _NAME.toml_, the
only folder is _NAME.d_.

# SETTINGS

*everyone* = _classes_
	For all users. It must stand above the first section.

*yielding* = [_user_, ...]
	Users, by name or uid, whose leases always give way to others'. It suits a
	monitor, and must stand above the first section.

*engine* = "auto" | "registers" | "perf"
	Whether the daemon programs the counters' registers, or counts through the
	kernel's perf_event. The default, _auto_, takes registers wherever the kernel
	lets them be written. It must stand above the first section, and a change
	takes effect at the daemon's next start.

*[users]*, *[groups]*
	Lines of the form _name_ = _classes_. A number is a uid or gid, and needs no
	look-up. A name that does not exist is an error. Quote a name with a dot.

*[limits]*
	*connections_per_user* (4096): a measuring thread takes one connection.

	*remote_accesses_per_second* (5000000): one user's register accesses that
	interrupt another CPU. A thread that reads its own CPU is not limited.

_classes_ is a list of strings, or one string.

The daemon's user must be able to read the files, and they must not be writable
by everybody. A file may have up to 1 MiB, and all together may name 10,000
users and groups.

# EXAMPLE

```
everyone = ["core"]

[users]
"j.doe" = ["kernel", "uncore"]

[groups]
pmugate = ["core", "kernel", "uncore"]   # less than the default
monitoring = "all"
```

Apply it with *systemctl reload pmugate*, which fails if the policy is bad.

# SEE ALSO

*pmugated*(8), *pmugate*(1)
