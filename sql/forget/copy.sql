COPY FROM DATABASE warehouse TO rewritten
