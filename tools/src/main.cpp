#include "commands/commands.hpp"
#include "console/program.hpp"
#include "flags/command_line.hpp"

int main(int argc, char** argv) {
    using namespace feedlog::tools;
    return run_program(
        [&] { run_command_line({serve_command(), append_command(), dump_command()}, argc, argv); });
}
