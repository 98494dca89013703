// Parent themes, which group topics.

export const NO_PARENT_LABEL = "Other topics";

export const findParent = (model, topicId) => model.parents.find((parent) => parent.topics.includes(topicId));

/** Return `{ parent, topics }` groups in the order of their first topics. The group without a parent is last. */
export function groupByParent(model, topics) {
  const groups = d3.groups(topics, (topic) => findParent(model, topic.id));
  return d3.sort(groups, ([parent]) => !parent).map(([parent, members]) => ({ parent, topics: members }));
}
