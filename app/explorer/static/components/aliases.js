// Moving a name between models, and removing it.

import { openDialog, renderDetails, renderItemButton } from "components/controls.js";
import { requestJson } from "lib/api.js";
import { h } from "lib/dom.js";
import { formatTime, getModelName } from "lib/format.js";
import { getModelHref } from "lib/live-model.js";
import { refreshView } from "lib/router.js";

const getAliasPath = (name) => `names/${encodeURIComponent(name)}`;

/** Point `name` at the model `target`. If another of `models` has that name, ask for confirmation first. */
export async function moveName(name, target, models) {
  const owner = models.find((model) => model.name === name || model.names.includes(name));
  // With `from`, the request fails if the name has moved since `models` was loaded.
  const body = { model: target.id, from: owner?.id ?? null };
  const submit = () => requestJson("PUT", getAliasPath(name), { body }).then(refreshView);
  if (!owner || owner.id === target.id) return submit();
  const ownerTitle =
    getModelName(owner) === name ? `the model of ${formatTime(owner.created_at)}` : `“${getModelName(owner)}”`;
  const text = `“${name}” now belongs to ${ownerTitle}, which will lose it. Programs that use the name will get “${getModelName(target)}”.`;
  openDialog("Move the name?", "Move the name", submit, h("p", text), h("p.hint", "You can move it back."));
}

function openRemoveDialog(name) {
  const text = h("p", `Programs that ask for “${name}” will get an error. The model stays.`);
  openDialog("Remove the name?", "Remove", () => requestJson("DELETE", getAliasPath(name)).then(refreshView), text);
}

/** Return a list of `aliases`, each with its model and its actions, or null if there is none. */
export function renderAliasList(aliases, models) {
  const findModel = (id) => models.find((model) => model.id === id);
  const renderLink = (model, name) => {
    const title = getModelName({ ...model, names: model.names.filter((other) => other !== name) });
    return h("a", { href: getModelHref(model.id) }, title);
  };
  const renderItem = ({ name, model_id, previous_model_id }) => {
    const [current, previous] = [model_id, previous_model_id].map(findModel);
    const details = renderDetails(
      current && ["Now ", renderLink(current, name)],
      previous && ["Before ", renderLink(previous, name)],
    );
    const actions = [
      previous && renderItemButton("Move back", name, () => moveName(name, previous, models)),
      renderItemButton("Remove", name, () => openRemoveDialog(name)),
    ];
    return h("li", h("div", h("bdi.name", name), details), h("div.row", actions));
  };
  return aliases.length ? h("ul.item-list", aliases.map(renderItem)) : null;
}

/** Return the name that programs probably use for the lineage of `info`: its latest alias, or else its first name. */
export function suggestAlias(info, models, aliases) {
  const lineage = [];
  for (let model = info; model; model = models.find(({ id }) => id === model.parent_id)) lineage.push(model);
  const formerAlias = aliases.find((alias) => lineage.some(({ id }) => id === alias.previous_model_id));
  const firstName = lineage.findLast((model) => model.name)?.name;
  return lineage.flatMap((model) => model.names)[0] ?? formerAlias?.name ?? firstName;
}
