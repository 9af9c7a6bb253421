FROM python:3.14-slim

COPY pyproject.toml constraints.txt README.md /source/
COPY app /source/app
COPY dbt /source/dbt
COPY flows /source/flows
COPY recommender /source/recommender
COPY stan /source/stan
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[demo,postgres]" \
    && rm -rf /source

# A named volume takes its owner from the directory that it is mounted on.
RUN useradd --create-home --uid 1000 starwise \
    && install -d -o starwise /srv/home /srv/cache /srv/artifacts

USER starwise
WORKDIR /home/starwise
ENV STARWISE_HOME=/srv/home STARWISE_CACHE=/srv/cache
CMD ["starwise", "--help"]
