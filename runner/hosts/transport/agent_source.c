/* The agent's source, for hosts that compile their own. */
#include "mpitally/util/embed.h"
#include "runner/hosts/host.h"

EMBED(agent_source_text, "mpitally-agent.c");

const char *agent_source(void)
{
    return agent_source_text;
}
