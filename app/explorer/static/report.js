import { renderErrorPage } from "components/states.js";
import { createReportModel } from "lib/report-model.js";
import { startRouter } from "lib/router.js";
import { renderDriversView } from "views/model/drivers.js";
import { renderFirstPage } from "views/model/first-page.js";
import { renderModelLayout } from "views/model/layout.js";
import { renderMapView } from "views/model/map.js";
import { renderOutliersView } from "views/model/outliers.js";
import { renderOverview } from "views/model/overview.js";
import { renderSegmentsView } from "views/model/segments.js";
import { renderTopicView } from "views/model/topic.js";
import { renderTreeView } from "views/model/tree.js";
import { renderTrendsView } from "views/model/trends.js";

const model = createReportModel(JSON.parse(document.getElementById("report-data").textContent));
const withModel = (view) => (request) => renderModelLayout(view, model, request);

startRouter(
  {
    "/": withModel(renderFirstPage),
    "/topics": withModel(renderOverview),
    "/trends": withModel(renderTrendsView),
    "/segments": withModel(renderSegmentsView),
    "/drivers": withModel(renderDriversView),
    "/topics/none": withModel(renderOutliersView),
    "/topics/:topic": withModel(renderTopicView),
    "/map": withModel(renderMapView),
    "/tree": withModel(renderTreeView),
  },
  renderErrorPage,
);
