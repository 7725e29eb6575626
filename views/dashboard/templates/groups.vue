<template>
  <div v-show="table" class="card groups">
    <template v-if="table">
      <h2>Groups <small>{{ table.note }}</small> <small class="pinned-round">{{ table.pinned }}</small></h2>
      <div class="scroller">
        <table>
          <tr><th>Group</th><th v-for="column in table.columns" :key="column">{{ column }}</th></tr>
          <tr v-for="(row, place) in table.rows" :key="place">
            <th>{{ row.group }}</th>
            <td v-for="cell in row.cells" :key="cell.metric" :data-column="cell.metric">
              <span>{{ cell.value }}</span> <em v-if="cell.pinned" class="pinned">{{ cell.pinned }}</em>
            </td>
          </tr>
        </table>
      </div>
    </template>
  </div>
</template>
