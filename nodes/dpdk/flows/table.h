/* What the runtime does with flow tables. It holds the shard's lock around every call but the first two. */
#ifndef NF_TABLE_H
#define NF_TABLE_H

#include "flows/records.h"

/* One shard's flows, of all its chains. */
struct nf_table;

/* `shard` is the module's state, for `forget`. */
struct nf_table *nf_table_open(const struct nf_flow_type *type, const struct nf_sizes *sizes, void *shard,
                               struct nf_error *error);
/* Its chains must have left. */
void nf_table_close(struct nf_table *table);

/* Time has reached `now`. End some of the flows that have expired, with about `effort` entries' work. */
void nf_table_age(struct nf_table *table, uint64_t now, unsigned effort);

/* `chain` is the module's state, for `forget`. NULL if memory is short. */
struct nf_flows *nf_flows_join(struct nf_table *table, void *chain);

/* Keep this many entries from other chains. False, with nothing changed, if reservations would pass the table's
 * size. Chains have equal shares of what nobody has reserved, and may borrow each other's. Borrowed entries give way
 * when their chain needs them. */
bool nf_flows_reserve(struct nf_flows *flows, uint32_t entries);

/* From now on these settings judge the flows. Look-ups end a flow that they deny, or mark it if tentative. */
void nf_flows_judge_by(struct nf_flows *flows, const void *settings, bool tentative);

/* The rest take a slice of the work, so that packets get the lock in between. A cursor starts at 0, and they give
 * true once it has passed every flow that was there throughout. Their work follows the chain's flows alone. If flows
 * end between slices, another may be passed twice. */

/* End the flows that the settings deny, unless they are tentative. */
bool nf_flows_purge(struct nf_flows *flows, uint64_t *cursor);

/* End every flow. Once it gives true, `flows` is freed. */
bool nf_flows_leave(struct nf_flows *flows);

/* Add the live flows that changed after the mark `since`. It passes quickly over those that have not. */
bool nf_flows_export(struct nf_flows *flows, uint64_t since, uint64_t *cursor, struct nf_page *page);

bool nf_flows_changed_since(const struct nf_flows *flows, uint64_t since);

/* A mark that every later change, in any table, comes after. Never 0. It needs no lock. */
uint64_t nf_flows_mark(void);

/* What importing a record would do. */
enum nf_arrival { NF_IGNORED, NF_REPLACES, NF_ADDS };
enum nf_arrival nf_flows_weigh(struct nf_flows *flows, const struct nf_flow *record);

#define NF_EXPECTED 32
/* Fetch into the cache what importing up to so many records will touch, so that their misses overlap. */
void nf_flows_expect(const struct nf_flows *flows, const struct nf_flow *const records[], unsigned count);

/* Take the record if it is newer than the table's own, and is admitted or the settings are tentative. A flow
 * that holds its alias ends. False if there is no room. */
bool nf_flows_import(struct nf_flows *flows, const struct nf_flow *record);

bool nf_flows_holds(struct nf_flows *flows, const struct nf_key *key);
void nf_flows_forget(struct nf_flows *flows, const struct nf_key *key);

uint32_t nf_flows_count(const struct nf_flows *flows);

/* How many more flows the chain may open. */
uint32_t nf_flows_room(const struct nf_flows *flows);

#endif
