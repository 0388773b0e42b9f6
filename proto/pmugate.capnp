# One request, then one reply, each a single-segment message in one SOCK_SEQPACKET packet. The first is `hello`.
@0x98d9063d51df0090;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("pmugate::wire");

const version :UInt32 = 3;
# It rises only for a change that older peers cannot follow. New fields, requests and reason codes leave it as it is.
# `Request.hello` and `Reply.refusal` keep their places in every version, so that a mismatch can be explained.

struct Request {
  union {
    hello :group {
      version @0 :UInt32;
      wantsNode @1 :Bool;
    }
    acquire @2 :LeaseRequest;  # answered with `lease`
    prepare :group {
      # Checks a list of a lease's slots, and keeps it as a batch under a number that the client chooses, in place of
      # what had that number. A slot is one event on one CPU: CPU index * number of events + event index.
      lease @3 :Token;
      batch @4 :UInt16;
      slots @5 :List(UInt32);
      forMarkers @13 :Bool;  # totals are the counters' own, and a run looks for interference once a millisecond
    }
    run :group {
      # Reads a batch, and is answered with `totals`.
      batch @6 :UInt16;
      checked @7 :Bool;  # also look for interference
      atEntry @18 :Bool;  # a marker's Start: read as late as possible, and leave the check to its Stop
    }
    release @8 :Token;
    missingReasons @9 :Token;  # asks why totals of the lease are or were missing
    caveats @17 :Token;  # asks what else a reader must know of the lease, such as that its counts are scaled
    listLeases @10 :Void;
    readRegister @11 :RegisterName;  # there is no write: the client asks for a lease with that control value
    exchange :group {
      # Gives the lease's counters back and takes the successor's under the same token, for the same owner. So any
      # process of a marked run can switch groups. If the successor is refused, the token stays, with no counters.
      lease @14 :Token;
      successor @15 :LeaseRequest;
    }
    watch @16 :UInt16;
    # Has a marker's batch checked ten times a second, for a client that reads its counters with RDPMC. It is answered
    # with `registers`, and with the descriptor of a read-only `WatchPage` of common/model/counter_watch.hpp.
  }
  callerCpu @12 :Int16 = -1;
  # The CPU on which the caller waits, so that the daemon can serve it from there; -1 for any.
}

struct Reply {
  union {
    refusal :group {
      code @0 :UInt16;  # errno
      text @1 :Text;  # the refusal in words or, with a `reason`, as the daemon logs it
      reason @11 :UInt16;  # if not 0, a code of common/model/refusals.hpp, which the client words
      numbers @12 :List(UInt64);
      subject @14 :Text;  # what a `reason` is about
    }
    done @2 :Void;
    welcome :group {
      classes @3 :UInt8;
      node @4 :Node;
      rdpmc @15 :Int8 = -1;  # the kernel's setting of that name, or -1 if it is not known
    }
    lease @5 :Token;
    totals @6 :List(UInt64);  # one per slot, then the CLOCK_MONOTONIC nanoseconds of the read
    # For a checked read, that time is odd if and only if the lease has `caveats`.
    missingReasons @7 :List(MissingReason);
    registers @16 :List(UInt32);  # as in `CounterWatch`
    caveats @17 :List(Text);
    leases @8 :List(LeaseInfo);
    register :group {
      value @9 :UInt64;
      uses @13 :List(RegisterUse);
    }
  }
  complete @10 :Bool;  # with `lease`: every slot got its counter
  takesTurns @18 :Bool;  # with `lease`: its events are more than fit the counters
}

struct Token {
  # A random secret that names a lease. With it, other connections of the same user can read or exchange the lease.
  # Only the connection that acquired it can release it.
  high @0 :UInt64;
  low @1 :UInt64;
}

# The remaining structs mirror those of the same names in common/model, where their fields are explained.

struct LeaseRequest {
  events @0 :List(List(EventEncoding));  # for each event the ways to count it, best first
  cpus @1 :List(UInt16);
  force @2 :Bool;
  yielding @3 :Bool;
}

struct EventEncoding {
  unit @0 :UInt16;
  box @1 :UInt16;
  counters @2 :UInt32;
  control @3 :UInt64;
  filter0 @4 :UInt64;
  filter1 @5 :UInt64;
  usesFilter0 @6 :Bool;
  usesFilter1 @7 :Bool;
  paired @8 :Bool;
  filter2 @9 :UInt64;
  usesFilter2 @10 :Bool;
}

struct RegisterName {
  cpu @0 :UInt16;
  isMsr @1 :Bool = true;  # if so, `unit` and `box` are ignored
  unit @2 :UInt16;
  box @3 :UInt16;
  address @4 :UInt64;
}

struct RegisterUse {
  unit @0 :UInt16;
  box @1 :UInt16;
  counter @2 :UInt8;
  isControl @3 :Bool;
}

struct MissingReason {
  events @0 :List(UInt16);
  cpus @1 :Text;  # in the kernel's list format
  from @2 :UInt64;
  until @3 :UInt64;
  code @4 :UInt8;  # this field and the next two are a `MissingCause`
  numbers @5 :List(UInt64);
  refusal @6 :UInt16;
  reason @7 :Text;
}

struct LeaseInfo {
  uid @0 :UInt32;
  pid @1 :Int32;
  yielding @2 :Bool;
  counter @3 :Text;
  control @4 :UInt64;
  cpus @5 :Text;  # in the kernel's list format
}

struct Node {
  # All other messages name a unit, a counter or a filter by its place here. A client finds its own by their names.
  family @0 :Text;
  fingerprint @1 :UInt64;  # of the description
  vendor @2 :UInt8;
  cpuFamily @3 :UInt32;
  model @4 :UInt32;
  stepping @5 :UInt32;
  brand @6 :Text;
  nominalHz @7 :Float64;
  simulated @8 :Bool;
  cpus @9 :List(Cpu);
  units @10 :List(Unit);
  engine @11 :UInt8;

  struct Cpu {
    id @0 :UInt16;
    core @1 :UInt16;
    l3 @2 :UInt16;
    die @3 :UInt16;
    numa @4 :UInt16;
    socket @5 :UInt16;
    kind @6 :UInt8;
  }
  struct Unit {
    counters @0 :UInt32;
    boxes @1 :List(UInt16);
    conversions @2 :List(Conversion);
    absence @3 :Text;
    name @4 :Text;
    scope @5 :UInt8;
    coreKind @6 :UInt8;
    counterNames @7 :List(Text);
    filterAddresses @8 :List(UInt32);
    byPerf @9 :Bool;
  }
  struct Conversion {
    scale @0 :Float64;
    offset @1 :Float64;
  }
}

struct DiscoveryMessage {
  # From pmugate-discover to the daemon. It never crosses a client's socket.
  union {
    cpuid :group {
      # Is answered with the four registers, as 16 bytes. A message of either other kind is the last.
      cpu @0 :Int32;
      leaf @1 :UInt32;
      subleaf @2 :UInt32;
    }
    failure @3 :Text;
    found :group {
      node @4 :Node;
      devices @5 :List(Device);  # the MSR files of the node's CPUs, in their order, and then those of the boxes
      boxes @6 :List(BoxInstance);
      pmus @7 :List(Pmu);  # this field and the next are a `PmuTable`; empty unless some unit is `byPerf`
      offers @8 :List(Offer);
    }
  }

  struct Device {
    path @0 :Text;  # empty for one that cannot be opened
    offset @1 :UInt64;
    size @2 :UInt64;  # if not 0, so many bytes of the file are mapped, from `offset` on
  }
  struct Pmu {
    name @0 :Text;
    kind @1 :UInt8;
    type @2 :UInt32;
    cpus @3 :Text;  # in the kernel's list format
    configBits @4 :UInt64;
    config1Bits @5 :UInt64;
  }
  struct Offer {
    unit @0 :UInt16;
    box @1 :UInt16;
    counter @2 :UInt8;
    coreKind @3 :UInt8;
    pmu @4 :UInt32;  # index into `pmus`
    hasConfig @5 :Bool;
    config @6 :UInt64;
    clock @7 :UInt8;
  }
  struct BoxInstance {
    unit @0 :UInt16;
    box @1 :UInt16;
    domain @2 :Int32;
    base @3 :UInt32;
    freezeAddress @4 :UInt32;
    union {
      msr @5 :Void;
      lost @6 :Void;
      device @7 :UInt32;  # index into `devices`
    }
  }
}
