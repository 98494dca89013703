import { renderErrorPage } from "components/states.js";
import { isAuthError } from "lib/api.js";
import { loadLiveModel } from "lib/live-model.js";
import { startRouter } from "lib/router.js";
import { renderDocumentView } from "views/model/document.js";
import { renderDownloadsView } from "views/model/downloads.js";
import { renderDriversView } from "views/model/drivers.js";
import { renderFirstPage } from "views/model/first-page.js";
import { renderInferenceView } from "views/model/inference.js";
import { renderModelLayout } from "views/model/layout.js";
import { renderMapView } from "views/model/map.js";
import { renderOutliersView } from "views/model/outliers.js";
import { renderOverview } from "views/model/overview.js";
import { renderSearchView } from "views/model/search.js";
import { renderSegmentsView } from "views/model/segments.js";
import { renderTopicDocumentsView } from "views/model/topic-documents.js";
import { renderTopicView } from "views/model/topic.js";
import { renderTreeView } from "views/model/tree.js";
import { renderTrendsView } from "views/model/trends.js";
import { renderHomeView } from "views/service/home.js";
import { renderJobView } from "views/service/job.js";
import { renderJobsView } from "views/service/jobs.js";
import { renderKeyView } from "views/service/key.js";
import { renderUploadView } from "views/service/upload.js";
import { renderUploadsView } from "views/service/uploads.js";
import { renderEvaluationView } from "views/supervision/evaluation.js";
import { renderReviewView } from "views/supervision/review.js";
import { renderBatchResultView } from "views/updating/batch-result.js";
import { renderCompareView } from "views/updating/compare.js";
import { renderNewDataView } from "views/updating/new-data.js";

const withModel = (view) => async (request) => {
  const filter = { where: request.query.where, corpus: request.corpus ?? request.query.corpus };
  return renderModelLayout(view, await loadLiveModel(request.model, filter), request);
};

startRouter(
  {
    "/": renderHomeView,
    "/new": renderUploadView,
    "/uploads": renderUploadsView,
    "/key": renderKeyView,
    "/jobs": renderJobsView,
    "/jobs/:job": renderJobView,
    "/models/:model": withModel(renderFirstPage),
    "/models/:model/topics": withModel(renderOverview),
    "/models/:model/trends": withModel(renderTrendsView),
    "/models/:model/segments": withModel(renderSegmentsView),
    "/models/:model/drivers": withModel(renderDriversView),
    "/models/:model/topics/none": withModel(renderOutliersView),
    "/models/:model/topics/:topic": withModel(renderTopicView),
    "/models/:model/topics/:topic/documents": withModel(renderTopicDocumentsView),
    "/models/:model/map": withModel(renderMapView),
    "/models/:model/tree": withModel(renderTreeView),
    "/models/:model/search": withModel(renderSearchView),
    "/models/:model/document": withModel(renderDocumentView),
    "/models/:model/review": withModel(renderReviewView),
    "/models/:model/evaluation": withModel(renderEvaluationView),
    "/models/:model/try": withModel(renderInferenceView),
    "/models/:model/data": withModel(renderNewDataView),
    "/models/:model/data/:corpus": withModel(renderBatchResultView),
    "/models/:model/compare": withModel(renderCompareView),
    "/models/:model/downloads": withModel(renderDownloadsView),
  },
  (error) => (isAuthError(error) ? renderKeyView({ authError: error }) : renderErrorPage(error)),
);

// By default, the browser navigates to a file that is dropped outside the drop zone.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
