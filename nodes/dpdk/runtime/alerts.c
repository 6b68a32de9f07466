/* Alerts wait here until the agent fetches them. */
#include <ctype.h>
#include <stdio.h>

#include "calls.h"
#include "programs.h"

#define MOST_WAITING 100000
#define TEXT_BYTES 160
/* Each role may raise 100 at once, and then 10 a second. A capture is not held to that. Alerts about proven senders
 * have an allowance of their own, which forged packets cannot use up. */
#define INTERVAL (NF_SECOND / 10)
#define ALLOWANCE (100 * INTERVAL)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static json_t *waiting;

static bool within_rate(uint64_t *due, uint64_t now)
{
    if (*due < now)
        *due = now;
    if (*due - now >= ALLOWANCE)
        return false;
    *due += INTERVAL;
    return true;
}

static json_t *escaped(const char *text)
{
    char plain[4 * TEXT_BYTES], *end = plain;
    for (const unsigned char *each = (const unsigned char *)text; *each; each++)
        end += snprintf(end, sizeof "\\x00", isprint(*each) ? "%c" : "\\x%02x", *each);
    return json_stringn(plain, (size_t)(end - plain));
}

/* With no `direction`, the alert is about the flow and not about one of its ends, and says nothing of `proven`. */
__attribute__((format(printf, 6, 0))) static void raise_alert(const struct nf_site *site, const char *kind,
                                                              const struct nf_key *key, const char *direction,
                                                              bool proven, const char *format, va_list arguments)
{
    struct role *role = site->step->role;
    add_to(&site->step->tally->alerts, 1);
    pthread_mutex_lock(&lock);
    if (json_array_size(waiting) < MOST_WAITING && (!site->live || within_rate(&role->alerts_due[proven], site->now))) {
        char text[TEXT_BYTES];
        vsnprintf(text, sizeof text, format, arguments);
        waiting = waiting ? waiting : json_array();
        json_array_append_new(waiting,
                              json_pack("{s:s, s:s, s:s, s:s, s:o?, s:o, s:s*, s:o*}", "chain", role->chain, "instance",
                                        role->instance->name, "block", site->step->unit->block->type, "kind", kind,
                                        "key", key && key->version ? nf_key_json(key) : NULL, "text", escaped(text),
                                        "direction", direction, "proven", direction ? json_boolean(proven) : NULL));
    }
    pthread_mutex_unlock(&lock);
}

void nf_alert(const struct nf_context *context, const char *kind, const struct nf_key *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    raise_alert(context->site, kind, key, NULL, false, format, arguments);
    va_end(arguments);
}

void nf_accuse(const struct nf_context *context, const char *kind, const struct nf_key *key, bool reverse, bool proven,
               const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    raise_alert(context->site, kind, key, reverse ? "reverse" : "forward", proven, format, arguments);
    va_end(arguments);
}

json_t *call_alerts(json_t *request, struct nf_error *error)
{
    (void)request, (void)error;
    pthread_mutex_lock(&lock);
    json_t *alerts = waiting;
    waiting = NULL;
    pthread_mutex_unlock(&lock);
    return json_pack("{s:o}", "alerts", alerts ? alerts : json_array());
}
