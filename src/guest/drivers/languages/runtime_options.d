// These settings for D's runtime are linked into each program.
module runtime_options;

// The runtime would otherwise take the arguments that begin with --DRT- for itself.
extern (C) __gshared bool rt_cmdline_enabled = false;

// The collector would otherwise start a thread for each of the host's cores.
extern (C) __gshared string[] rt_options = ["gcopt=parallel:0"];
