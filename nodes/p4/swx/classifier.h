/* Finds the entry of highest priority among some with masks. It never changes: a commit makes another.
 *
 * It searches in whichever of three ways is cheapest for its entries. Each is built in time linear in their number, so
 * no choice of masks can make one explode.
 *   - A few are tried in turn.
 *   - Bit vectors (Lakshman and Stiliadis): each byte of the key selects the entries that allow it, 64 to a word.
 *   - Tuple space (Srinivasan, Suri and Varghese): one hash lookup for each distinct mask. It suits prefixes.
 */
#ifndef NF_CLASSIFIER_H
#define NF_CLASSIFIER_H

#include "table.h"

/* Highest priority first. Zero for two entries that are the same but for their actions. */
int entry_order(const struct table *table, const struct entry *one, const struct entry *other);

/* What `old` (or NULL) holds, with the changes, which are in entry_order; of equal ones the last counts. NULL if
 * that is nothing. */
struct classifier *classifier_changed(const struct table *table, const struct classifier *old,
                                      const struct entry *const changes[], size_t count);

void classifier_free(struct classifier *classifier);

search *classifier_search(const struct classifier *classifier);

#endif
