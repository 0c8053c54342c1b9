#include "sites.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <set>

#include "channel.h"
#include "memory.h"

namespace precisionlab {
namespace {

constexpr SiteId kUnknownSite = ~0u;
constexpr size_t kDeepestStack = 4096;

// Null while the kernel's global objects are constructed.
Stack* running_stack;
SiteId running_site = kUnknownSite;
std::map<Stack, SiteId> site_ids;
std::vector<const Stack*> site_stacks;
std::vector<bool> sites_sent;
std::set<std::pair<const char*, SiteId>> events;

uintptr_t load_address() {
    uintptr_t address = 0;
    auto first = [](dl_phdr_info* program, size_t, void* found) {
        *static_cast<uintptr_t*>(found) = program->dlpi_addr;
        return 1;
    };
    dl_iterate_phdr(first, &address);
    return address;
}

const char* function_at(uintptr_t address) {
    Dl_info symbol;
    if (!dladdr(reinterpret_cast<void*>(address), &symbol) || !symbol.dli_sname) {
        return "";
    }
    const char* name = abi::__cxa_demangle(symbol.dli_sname, nullptr, nullptr, nullptr);
    return name ? name : symbol.dli_sname;
}

// A signal may have stopped the allocator halfway, and demangling allocates.
volatile bool in_signal = false;
volatile bool overdue = false;

void send_stack(const Stack& stack) {
    static const uintptr_t base = load_address();
    static std::map<uintptr_t, const char*> names;
    channel::send(stack.size());
    for (uintptr_t address : stack) {
        // A return address belongs to the statement after the call.
        channel::send(address - 1 - base);
        if (in_signal) {
            channel::send("");
            continue;
        }
        const char*& name = names[address];
        if (!name) {
            name = function_at(address - 1);
        }
        channel::send(name);
    }
}

uintptr_t interrupted_at(const ucontext_t& context) {
#if defined(__x86_64__)
    return context.uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
    return context.uc_mcontext.pc;
#else
    return 0;
#endif
}

void on_signal(int signal, siginfo_t* details, void* context) {
    // The second signal comes only to a loop that never calls the recorder.
    if (signal == SIGPROF && !overdue) {
        overdue = true;
        return;
    }
    in_signal = true;
    if (running_stack) {
        running_stack->push_back(interrupted_at(*static_cast<ucontext_t*>(context)) + 1);
    }
    if (signal == SIGPROF) {
        stop("timeout", "");
    }
    if (signal == SIGSEGV && region_near(details->si_addr)) {
        refuse("this use of a tensor's memory, such as by the C library: copy it to a variable first");
    }
    if (signal == SIGFPE) {
        stop("fault", "integer division by zero");
    }
    if (signal == SIGSEGV || signal == SIGBUS) {
        stop("fault", "a bad pointer was used, or the stack overflowed");
    }
    stop("fault", "the kernel trapped");
}

}  // namespace

void use_stack(Stack& stack) {
    // With room to spare, a signal handler can add a frame without allocating.
    stack.reserve(kDeepestStack + 2);
    running_stack = &stack;
    running_site = kUnknownSite;
}

void enter_call(const void* return_address) {
    if (!running_stack) {
        return;
    }
    running_stack->push_back(reinterpret_cast<uintptr_t>(return_address));
    running_site = kUnknownSite;
    if (running_stack->size() > kDeepestStack) {
        stop("fault", "calls nest without end");
    }
}

void leave_call() {
    if (!running_stack) {
        return;
    }
    running_stack->pop_back();
    running_site = kUnknownSite;
}

SiteId current_site() {
    if (running_site == kUnknownSite) {
        auto [entry, is_new] = site_ids.try_emplace(*running_stack, site_stacks.size());
        if (is_new) {
            site_stacks.push_back(&entry->first);
        }
        sites_sent.resize(site_stacks.size());
        running_site = entry->second;
    }
    return running_site;
}

void send_site(SiteId site) {
    channel::send(site);
    if (!sites_sent[site]) {
        send_stack(*site_stacks[site]);
    }
    sites_sent[site] = true;
}

void report(const char* kind, SiteId site) { events.emplace(kind, site); }

void send_events() {
    channel::send(events.size());
    for (auto [kind, site] : events) {
        channel::send(kind);
        send_site(site);
    }
}

void stop(const char* kind, const char* text) {
    stop_clock();
    channel::send(kind);
    channel::send(text);
    send_stack(running_stack ? *running_stack : Stack());
    send_events();
    channel::flush();
    _exit(0);
}

void fault(const char* format, ...) {
    char text[400];
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    stop("fault", text);
}

void note_out_of_range() { report("range"); }

void assume(const char* what) {
    static std::set<std::string> sentences;
    report(sentences.insert(std::string("It is assumed that ") + what).first->c_str());
}

void refuse(const char* what) { stop("refusal", what); }

void watch_kernel(double seconds) {
    static char handler_stack[1 << 18];
    stack_t alternate = {};
    alternate.ss_sp = handler_stack;
    alternate.ss_size = sizeof handler_stack;
    sigaltstack(&alternate, nullptr);

    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    sigfillset(&action.sa_mask);
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGPROF}) {
        sigaction(number, &action, nullptr);
    }

    itimerval limit = {};
    limit.it_value.tv_sec = time_t(seconds);
    limit.it_value.tv_usec = suseconds_t((seconds - double(time_t(seconds))) * 999999) + 1;
    limit.it_interval.tv_usec = 500000;
    setitimer(ITIMER_PROF, &limit, nullptr);
}

void stop_if_overdue(const void* caller) {
    if (overdue) {
        enter_call(caller);
        stop("timeout", "");
    }
}

void stop_clock() { signal(SIGPROF, SIG_IGN); }

}  // namespace precisionlab
