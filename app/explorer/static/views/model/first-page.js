// A model's own URL shows its summary. It shows the topic list if the URL has that list's `q` or `sort`, or if the
// documents are unavailable, as with a read key.

import { renderOverview } from "views/model/overview.js";
import { renderSummaryView } from "views/model/summary.js";

export const isSummaryRequest = (model, { query }) => model.hasSummary && !query.q && !query.sort;

export const renderFirstPage = (model, request) =>
  (isSummaryRequest(model, request) ? renderSummaryView : renderOverview)(model, request);
