FROM python:3.14-slim-trixie AS build

ENV PATH=/opt/topicd/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_ONLY_BINARY=:all: PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
RUN python -m venv /opt/topicd

# The dependencies come first, so that a change to the code does not install them again.
# PyTorch's index is used only for torch, because it lacks the pinned versions of the other packages.
ARG TORCH_BUILD=cpu
COPY pyproject.toml constraints.txt ./
# hadolint ignore=DL3013
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" >requirements.txt \
    && pip install --constraint constraints.txt --no-deps --index-url "https://download.pytorch.org/whl/$TORCH_BUILD" torch \
    && pip install --constraint constraints.txt --requirement requirements.txt

# The wheel maps the real directories, so the symlinks in src/topicd are not copied.
COPY README.md ./
COPY src/topicd/__init__.py src/topicd/__main__.py src/topicd/py.typed src/topicd/
COPY app app
COPY migrations migrations
COPY models models
COPY core core
COPY worker worker
RUN pip install --build-constraint constraints.txt --no-deps .


FROM python:3.14-slim-trixie

# A new named volume inherits its owner and its content from the image's directory.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home topicd \
    && install --directory --owner topicd --group topicd --mode 700 /data /encoders /keys

COPY --from=build /opt/topicd /opt/topicd
ENV PATH=/opt/topicd/bin:$PATH TOPICD_DATA_DIR=/data HF_HOME=/encoders
# On a GPU, torch would compile some kernels as it runs, and this image has no compiler.
ENV TORCH_DISABLE_NATIVE_JIT=1
USER 10001
WORKDIR /home/topicd
RUN ["topicd", "fetch-encoder"]

EXPOSE 8000
# tini forwards signals, and reaps a training process that outlives its worker.
ENTRYPOINT ["tini", "--"]
CMD ["topicd", "serve", "--host", "0.0.0.0", "--port", "8000"]
