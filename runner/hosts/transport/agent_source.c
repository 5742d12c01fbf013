/* The sources of the agent and the recorder, for hosts that compile their own. */
#include "mpitally/util/embed.h"
#include "runner/hosts/host.h"

EMBED(agent_source_text, "mpitally-agent.c");
EMBED(recorder_source_text, "mpitally-recorder.c");

const char *agent_source(void)
{
    return agent_source_text;
}

const char *recorder_source(void)
{
    return recorder_source_text;
}
