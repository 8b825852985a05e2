#include "commands/commands.hpp"
#include "console/program.hpp"
#include "flags/command_line.hpp"

#include <algorithm>

int main(int argc, char** argv) {
    using namespace feedlog::tools;
    return run_program([&] {
        std::vector commands{
            serve_command(),   append_command(),    dump_command(),   replay_command(),
            info_command(),    configure_command(), trim_command(),   erase_command(),
            drop_command(),    compact_command(),   backup_command(), verify_command(),
            consume_command(),
        };
        std::ranges::move(cursor_commands(), std::back_inserter(commands));
        std::ranges::move(group_commands(), std::back_inserter(commands));
        std::ranges::move(scheduled_commands(), std::back_inserter(commands));
        std::ranges::move(token_commands(), std::back_inserter(commands));
        std::ranges::move(subscription_commands(), std::back_inserter(commands));
        run_command_line(commands, argc, argv);
    });
}
