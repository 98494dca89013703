import { paginate, renderEmpty, renderPagedList } from "components/states.js";
import { getAllPages } from "lib/api.js";
import { h } from "lib/dom.js";
import { formatTime } from "lib/format.js";
import { getJobTitle, isActive, watchJob } from "views/service/job.js";

const renderStatus = (job) =>
  h(`span.status.${job.status}`, job.status, job.status === "running" && ` ${Math.round(100 * job.progress)}%`);

export async function renderJobsView({ signal }) {
  const jobs = await getAllPages("jobs");
  // Browsers allow six connections per host, so watch only the three oldest active jobs.
  const watchedJobs = jobs.filter(isActive).slice(-3);
  const renderItem = (job) => {
    const statusContainer = h("div", renderStatus(job));
    if (watchedJobs.includes(job))
      watchJob(job, signal, (latest) => statusContainer.replaceChildren(renderStatus(latest)));
    const link = h("a.name", { href: `#/jobs/${job.id}` }, getJobTitle(job));
    return h("li", h("div", link, h("p.hint", formatTime(job.created_at))), statusContainer);
  };
  const emptyContent = renderEmpty("No job yet. ", h("a", { href: "#/new" }, "Upload a file"), " to start one.");
  const list = await renderPagedList("ul.item-list", paginate(jobs), renderItem, emptyContent);
  return h("div.stack.medium", h("h1", "Jobs"), h("section.card", list));
}
